// The C ABI: what to train, and how.

#include <tuple>

#include "capi/training_handles.h"
#include "tensor/device.h"

using namespace azl;
using namespace azl::capi;
using training::TrainingOptions;
using training::UpdateSettings;

namespace {

template <class Change>
azl_status* change(azl_training_options* options, const Change& apply) {
  return guarded([&] { apply(required(options, "the options")->training); });
}

// Keeps the change only if the result is valid.
template <class Change>
azl_status* change_updates(azl_training_options* options, const Change& apply) {
  return change(options, [&](TrainingOptions& training) {
    UpdateSettings settings = training.updates;
    apply(settings);
    settings.check();
    training.updates = settings;
  });
}

template <class Enum>
Enum enumerator(int32_t number, Enum last, std::string_view noun) {
  if (number < 0 || number > static_cast<int32_t>(last)) {
    fail(ErrorCode::kInvalidArgument, "there is no {} {}", noun, number);
  }
  return static_cast<Enum>(number);
}

}  // namespace

Tensor azl::capi::required_tensor(const azl_value* value) {
  const Datum& datum = required(value, "the tensor")->datum;
  if (!datum.is_tensor()) fail(ErrorCode::kInvalidArgument, "expected a tensor, not {}", datum);
  return on_device(datum.tensor(), nullptr);
}

azl_status* azl_training_options_create(azl_training_options** options) {
  return create(options, [] { return new azl_training_options; });
}

void azl_training_options_release(azl_training_options* options) {
  delete options;
}

azl_status* azl_training_options_add_trainable(azl_training_options* options, const char* pattern) {
  return change(options, [&](TrainingOptions& training) {
    training.trainable.emplace_back(required(pattern, "the pattern"));
  });
}

azl_status* azl_training_options_add_frozen(azl_training_options* options, const char* pattern) {
  return change(options, [&](TrainingOptions& training) {
    training.frozen.emplace_back(required(pattern, "the pattern"));
  });
}

azl_status* azl_training_options_add_lora_target(azl_training_options* options,
                                                 const char* pattern) {
  return change(options, [&](TrainingOptions& training) {
    training.lora.targets.emplace_back(required(pattern, "the pattern"));
  });
}

azl_status* azl_training_options_set_lora(azl_training_options* options, int64_t rank,
                                          double alpha) {
  return change(options, [&](TrainingOptions& training) {
    training.lora.rank = rank;
    training.lora.alpha = alpha;
  });
}

azl_status* azl_training_options_set_initializer(azl_training_options* options, const char* name,
                                                 const azl_value* value) {
  return change(options, [&](TrainingOptions& training) {
    training.values.push_back({required(name, "the name"), required_tensor(value).clone()});
  });
}

azl_status* azl_training_options_set_loss(azl_training_options* options, azl_loss loss,
                                          const char* output) {
  return change(options, [&](TrainingOptions& training) {
    training.loss = enumerator(loss, autodiff::Loss::kOutput, "loss");
    training.loss_operand = output != nullptr ? output : "";
  });
}

azl_status* azl_training_options_set_class_axis(azl_training_options* options, int64_t axis) {
  return change(options, [&](TrainingOptions& training) { training.class_axis = axis; });
}

azl_status* azl_training_options_add_output(azl_training_options* options, const char* pattern) {
  return change(options, [&](TrainingOptions& training) {
    training.outputs.emplace_back(required(pattern, "the pattern"));
  });
}

azl_status* azl_training_options_set_layer_modes(azl_training_options* options,
                                                 azl_layer_mode dropout,
                                                 azl_layer_mode batch_norm) {
  return change(options, [&](TrainingOptions& training) {
    const auto mode = [](azl_layer_mode number) {
      return enumerator(number, import::LayerMode::kAsWritten, "layer mode");
    };
    std::tie(training.dropout, training.batch_norm) = std::pair(mode(dropout), mode(batch_norm));
  });
}

azl_status* azl_training_options_set_seed(azl_training_options* options, uint64_t seed) {
  return change(options, [&](TrainingOptions& training) { training.seed = seed; });
}

azl_status* azl_training_options_set_sgd(azl_training_options* options, double learning_rate,
                                         double momentum, double weight_decay, int nesterov) {
  return change_updates(options, [&](UpdateSettings& settings) {
    settings.optimizer = {.kind = autodiff::Optimizer::Kind::kSgd,
                          .learning_rate = learning_rate,
                          .weight_decay = weight_decay,
                          .momentum = momentum,
                          .nesterov = nesterov != 0};
  });
}

azl_status* azl_training_options_set_adamw(azl_training_options* options, double learning_rate,
                                           double beta1, double beta2, double epsilon,
                                           double weight_decay, int late_decay) {
  using Kind = autodiff::Optimizer::Kind;
  return change_updates(options, [&](UpdateSettings& settings) {
    settings.optimizer = {.kind = late_decay != 0 ? Kind::kAdamWLateDecay : Kind::kAdamW,
                          .learning_rate = learning_rate,
                          .weight_decay = weight_decay,
                          .momentum = beta1,
                          .second_momentum = beta2,
                          .epsilon = epsilon};
  });
}

azl_status* azl_training_options_set_schedule(azl_training_options* options, azl_schedule schedule,
                                              int64_t warmup_steps, int64_t total_steps) {
  return change_updates(options, [&](UpdateSettings& settings) {
    const auto kind = enumerator(schedule, autodiff::Schedule::Kind::kCosine, "schedule");
    settings.schedule = {kind, warmup_steps, total_steps};
  });
}

azl_status* azl_training_options_set_accumulation_steps(azl_training_options* options,
                                                        int64_t batches) {
  return change_updates(options,
                        [&](UpdateSettings& settings) { settings.accumulation = batches; });
}

azl_status* azl_training_options_set_max_gradient_norm(azl_training_options* options, double norm) {
  return change_updates(options,
                        [&](UpdateSettings& settings) { settings.max_gradient_norm = norm; });
}
