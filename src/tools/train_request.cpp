#include "tools/train_request.h"

#include <algorithm>
#include <array>

#include "tools/fields.h"

namespace azl::tools {
namespace {

using Names = std::vector<std::string>;

// In the order of their enumerators.
constexpr std::array<std::string_view, 5> kLosses = {"cross_entropy", "mse", "l1",
                                                     "bce_with_logits", "output"};
constexpr std::array<std::string_view, 4> kLayerModes = {"automatic", "training", "inference",
                                                         "as_written"};

template <class Enum>
Enum chosen(const Json& settings, const char* field, std::span<const std::string_view> names,
            Enum fallback) {
  if (!settings.contains(field)) return fallback;
  const auto name = settings.at(field).get<std::string>();
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    fail(ErrorCode::kInvalidArgument, "the {} must be one of {}, not \"{}\"", field,
         joined(names, ", "), name);
  }
  return static_cast<Enum>(found - names.begin());
}

autodiff::Optimizer requested_optimizer(const Json& settings) {
  autodiff::Optimizer optimizer;
  optimizer.kind = chosen(settings, "optimizer", autodiff::Optimizer::kNames, optimizer.kind);
  if (optimizer.kind == autodiff::Optimizer::Kind::kSgd) {
    optimizer.momentum = 0;
    optimizer.weight_decay = 0;
  }
  optimizer.learning_rate = settings.value("learning_rate", optimizer.learning_rate);
  optimizer.momentum = settings.value("momentum", optimizer.momentum);
  optimizer.weight_decay = settings.value("weight_decay", optimizer.weight_decay);
  return optimizer;
}

}  // namespace

Json training_settings(const Json& request) {
  Json settings = Json::object();
  for (const auto& [field, value] : request.items()) {
    if (is_training_setting(field)) settings[field] = value;
  }
  return settings;
}

training::TrainingOptions requested_training(const Json& settings, const onnx::Model& model) {
  training::TrainingOptions options;
  options.trainable = settings.value("trainable", Names());
  options.frozen = settings.value("frozen", Names());
  options.lora.targets = settings.value("lora", Names());
  options.lora.rank = settings.value("lora_rank", options.lora.rank);
  options.lora.alpha = settings.value("lora_alpha", static_cast<double>(options.lora.rank));
  options.loss = chosen(settings, "loss", kLosses, options.loss);
  options.loss_operand = settings.value("loss_output", "");
  if (settings.contains("class_axis"))
    options.class_axis = settings.at("class_axis").get<int64_t>();
  options.dropout = chosen(settings, "dropout", kLayerModes, options.dropout);
  options.batch_norm = chosen(settings, "batch_norm", kLayerModes, options.batch_norm);
  options.updates.optimizer = requested_optimizer(settings);
  options.updates.accumulation = settings.value("accumulation_steps", options.updates.accumulation);
  options.updates.max_gradient_norm = settings.value("max_gradient_norm", 0.0);
  options.seed = settings.value("seed", options.seed);

  if (options.loss == autodiff::Loss::kCrossEntropy && !model.graph.outputs.empty()) {
    if (options.loss_operand.empty()) options.loss_operand = model.graph.outputs[0].name;
    options.outputs = {options.loss_operand};
  }
  return options;
}

autodiff::Schedule requested_schedule(const Json& settings, int64_t total_steps) {
  const auto kind =
      chosen(settings, "schedule", autodiff::Schedule::kNames, autodiff::Schedule::Kind::kConstant);
  return {kind, settings.value("warmup_steps", int64_t{0}), total_steps};
}

}  // namespace azl::tools
