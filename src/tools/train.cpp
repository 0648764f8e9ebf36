// The "train" tool: epochs over .npy files, with validation, checkpoints and export.

#include <algorithm>
#include <chrono>
#include <cmath>

#include "base/file.h"
#include "formats/onnx_writer.h"
#include "tensor/convert.h"
#include "tools/dataset.h"
#include "tools/train_request.h"

namespace azl::tools {
namespace {

using Clock = std::chrono::steady_clock;
using training::Trainer;

// The checkpoint's property that holds this tool's settings and position, as JSON.
constexpr const char* kProperty = "azolla.train";

constexpr int64_t kUsualBatchSize = 32;
constexpr double kUsualValidationSplit = 0.1;

// How far training has got.
struct Position {
  int64_t epoch = 0;
  int64_t samples = 0;  // Of this epoch,
  double loss_sum = 0;  // and the sum of their losses.
};

// For each place, the class with the highest score.
Ints best_classes(const Tensor& scores, std::optional<int64_t> class_axis) {
  const int axis = autodiff::class_axis_of(scores.rank(), class_axis);
  const int64_t classes = scores.dims()[axis];
  const int64_t stride = dense_strides(scores.dims())[axis];
  const std::vector<double> values = to_vector<double>(scores);
  Ints best(scores.count() / classes);
  for (int64_t i = 0; i < std::ssize(best); ++i) {
    const double* line = &values[i / stride * classes * stride + i % stride];
    for (int64_t other = 1; other < classes; ++other) {
      if (line[other * stride] > line[best[i] * stride]) best[i] = other;
    }
  }
  return best;
}

struct Accuracy {
  int64_t right = 0;
  int64_t counted = 0;

  // The target is labels, or probabilities.
  void add(const Tensor& scores, const Tensor& target, std::optional<int64_t> class_axis) {
    const Ints found = best_classes(scores, class_axis);
    const Ints expected = is_float(target.dtype())
                              ? best_classes(target.reshaped(scores.dims()), class_axis)
                              : to_vector<int64_t>(target);
    for (size_t i = 0; i < expected.size(); ++i) {
      if (expected[i] == autodiff::kIgnoredLabel) continue;
      right += found[i] == expected[i] ? 1 : 0;
      ++counted;
    }
  }
};

// The size that the model fixes its inputs' first axis at, or 0.
int64_t fixed_batch_size(const training::TrainableModel& model) {
  for (const onnx::ValueInfo& input : model.inputs) {
    const auto& shape = input.type.shape;
    if (shape && !shape->empty() && shape->front().size) return *shape->front().size;
  }
  return 0;
}

void check_writable(const std::string& path, const Json& request) {
  const FileWriter never_committed(path);
  for (const char* field : {"inputs", "target", "validation_inputs", "validation_target"}) {
    // A lone path is a range of one.
    for (const Json& file : request.value(field, Json::object())) {
      if (real_path(file.get<std::string>()) != real_path(path)) continue;
      fail(ErrorCode::kInvalidArgument, "\"{}\" holds samples, so it is not written to", path);
    }
  }
}

// So that a mistake in a path shows before the training rather than after it.
void check_paths(const Json& request) {
  const std::string checkpoint = request.value("checkpoint", "");
  const std::string output = request.value("output", "");
  if (checkpoint.empty() && output.empty()) {
    fail(ErrorCode::kInvalidArgument, "give --output or --checkpoint, or nothing would be kept");
  }
  if (!output.empty()) check_writable(output, request);
  if (checkpoint.empty()) {
    if (!request.value("resume", false)) return;
    fail(ErrorCode::kInvalidArgument, "--resume needs the --checkpoint to go on from");
  }
  check_writable(checkpoint, request);
  for (const std::string& other : {output, request.at("model").get<std::string>()}) {
    if (other.empty() || real_path(other) != real_path(checkpoint)) continue;
    fail(ErrorCode::kInvalidArgument, "\"{}\" cannot be both a model and the checkpoint", other);
  }
  if (path_exists(checkpoint) && !request.value("resume", false) &&
      !request.value("restart", false)) {
    fail(ErrorCode::kInvalidArgument,
         "\"{}\" exists: go on from it with --resume, or replace it with --restart", checkpoint);
  }
}

class TrainingRun {
 public:
  TrainingRun(const Json& request, Progress progress)
      : request_(&request),
        progress_(progress),
        checkpoint_path_(request.value("checkpoint", "")),
        settings_(training_settings(request)) {
    std::optional<training::Checkpoint> checkpoint;
    if (request.value("resume", false)) checkpoint = training::read_checkpoint(checkpoint_path_);
    if (checkpoint) take_position(*checkpoint);
    onnx::Model model = requested_model(request);
    const training::TrainingOptions options = requested_training(settings_, model);
    trainer_ = std::make_unique<Trainer>(std::move(model), requested_options(request), options);
    if (checkpoint) trainer_->restore(*checkpoint);
    if (checkpoint) saved_step_ = trainer_->progress().steps;
    read_data();
    plan_steps(options.updates);
  }

  Json run() {
    Json report = describe();
    progress_({{"started", report}});
    report["epochs"] = Json::array();
    try {
      while (position_.epoch < epochs_) report["epochs"].push_back(run_epoch());
    } catch (const Error& error) {
      stop(error);
    }
    report["steps"] = trainer_->progress().steps;
    if (saved_step_) report["checkpoint"] = checkpoint_path_;
    if (const std::string path = request_->value("output", ""); !path.empty()) {
      onnx::write_model(trainer_->exported({}), path);
      report["output"] = path;
    }
    return report;
  }

 private:
  // Settings that the request leaves out stay as they were.
  void take_position(const training::Checkpoint& checkpoint) {
    const training::Properties properties = training::properties_of(checkpoint);
    if (!properties.contains(kProperty)) return;
    const Json saved = Json::parse(properties.at(kProperty));
    position_ = {saved.at("epoch"), saved.at("samples"), saved.at("loss_sum")};
    if (position_.epoch < 0 || position_.samples < 0) {
      fail(ErrorCode::kInvalidFile, "the checkpoint's position in the data is negative");
    }
    Json settings = saved.at("settings");
    const uint64_t seed = settings.value("seed", uint64_t{0});
    if (settings_.value("seed", seed) != seed) {
      fail(ErrorCode::kInvalidArgument, "the checkpoint was trained with the seed {}", seed);
    }
    settings.update(settings_);
    settings_ = std::move(settings);
  }

  Dataset read_files(const char* inputs, const char* target) const {
    const std::string path = request_->value(target, "");
    if (path.empty() && trainer_->model().loss != autodiff::Loss::kOutput) {
      fail(ErrorCode::kInvalidArgument, "the loss needs a file for the {}", target);
    }
    return {trainer_->model(), request_->value(inputs, Json::object()), path};
  }

  void read_data() {
    training_ = read_files("inputs", "target");
    if (request_->contains("validation_inputs") || request_->contains("validation_target")) {
      validation_ = read_files("validation_inputs", "validation_target");
      // A run that resumes without those files must still train on every sample.
      settings_["validation_split"] = 0;
      return;
    }
    const double split = settings_.value("validation_split", kUsualValidationSplit);
    if (!(split >= 0 && split < 1)) {
      fail(ErrorCode::kInvalidArgument, "the validation split must be in [0, 1), not {}", split);
    }
    const int64_t size = training_.size();
    const auto share = static_cast<int64_t>(std::ceil(split * static_cast<double>(size)));
    const int64_t whole =
        round_up(share, std::max<int64_t>(fixed_batch_size(trainer_->model()), 1));
    const int64_t held_out = whole < size ? whole : 0;
    const Dataset all = shuffles() ? training_.shuffled(trainer_->progress().seed) : training_;
    training_ = all.part(0, size - held_out);
    validation_ = all.part(size - held_out, held_out);
  }

  bool shuffles() const { return settings_.value("shuffle", true); }

  // A model with a fixed batch size reaches a larger one by accumulating gradients.
  void plan_steps(training::UpdateSettings updates) {
    const int64_t fixed = fixed_batch_size(trainer_->model());
    multiple_ = std::max<int64_t>(fixed, 1);
    const int64_t size = settings_.value("batch_size", round_up(kUsualBatchSize, multiple_));
    if (size < 1 || size % multiple_ != 0) {
      fail(ErrorCode::kInvalidArgument, "the batch size is {}, but must be a multiple of {}{}",
           size, multiple_, fixed > 0 ? ", which the model fixes" : " above 0");
    }
    if (usable_size(training_) == 0 || (validation_.size() > 0 && usable_size(validation_) == 0)) {
      fail(ErrorCode::kInvalidArgument, "there are too few samples for a batch of {}", multiple_);
    }
    batch_size_ = fixed > 0 ? fixed : size;
    updates.accumulation = checked_multiply(updates.accumulation, size / batch_size_);
    epochs_ = settings_.value("epochs", int64_t{1});
    const int64_t batches = ceil_div(usable_size(training_), batch_size_);
    const int64_t steps = checked_multiply(epochs_, ceil_div(batches, updates.accumulation));
    updates.schedule = requested_schedule(settings_, steps);
    trainer_->set_settings(updates);
  }

  int64_t usable_size(const Dataset& data) const { return data.size() / multiple_ * multiple_; }

  Json describe() const {
    int64_t elements = 0;
    for (const training::Weight& weight : trainer_->model().trainable) {
      elements += element_count(weight.dims);
    }
    return {{"trainable_tensors", trainer_->model().trainable.size()},
            {"trainable_elements", elements},
            {"training_samples", usable_size(training_)},
            {"validation_samples", usable_size(validation_)},
            {"providers", trainer_->providers()},
            {"first_step", trainer_->progress().steps}};
  }

  Json run_epoch() {
    const Clock::time_point start = Clock::now();
    train_on_all();
    Json summary = {{"epoch", position_.epoch + 1},
                    {"of", epochs_},
                    {"loss", position_.loss_sum / static_cast<double>(position_.samples)}};
    if (validation_.size() > 0) summary.update(validate());
    summary["seconds"] = std::chrono::duration<double>(Clock::now() - start).count();
    position_ = {.epoch = position_.epoch + 1};
    save();
    progress_(summary);
    return summary;
  }

  void train_on_all() {
    const uint64_t order = trainer_->progress().seed + position_.epoch + 1;
    const Dataset data = shuffles() ? training_.shuffled(order) : training_;
    const int64_t size = usable_size(data);
    const int64_t save_every = request_->value("save_every", int64_t{0});
    const std::string stage = formatted("Epoch {}/{}", position_.epoch + 1, epochs_);
    while (position_.samples < size) {
      const int64_t steps = trainer_->progress().steps;
      const int64_t count = std::min(batch_size_, size - position_.samples);
      latest_ = data.batch(position_.samples, count);
      const double loss = train_on_latest(ceil_div(size - position_.samples, batch_size_));
      position_.loss_sum += loss * static_cast<double>(count);
      position_.samples += count;
      const bool has_stepped = trainer_->progress().steps > steps;
      if (has_stepped && save_every > 0 && (steps + 1) % save_every == 0) save();
      tell(stage, position_.samples, size, position_.loss_sum);
    }
  }

  // An epoch's last update is by the mean of the batches that are left for it.
  double train_on_latest(int64_t batches_left) {
    const training::UpdateSettings usual = trainer_->progress().settings;
    training::UpdateSettings now = usual;
    now.accumulation =
        std::min(usual.accumulation, trainer_->progress().accumulated + batches_left);
    trainer_->set_settings(now);
    const double loss = trainer_->train_step(latest_->view()).loss;
    trainer_->set_settings(usual);
    return loss;
  }

  Json validate() {
    const int64_t size = usable_size(validation_);
    double loss_sum = 0;
    Accuracy accuracy;
    for (int64_t done = 0; done < size;) {
      const int64_t count = std::min(batch_size_, size - done);
      const OwnedBatch batch = validation_.batch(done, count);
      const training::StepResult result = trainer_->evaluate(batch.view());
      require_finite(result.loss, "validation loss");
      loss_sum += result.loss * static_cast<double>(count);
      if (!result.outputs.empty()) {
        accuracy.add(result.outputs[0].tensor(), batch.target.tensor(),
                     trainer_->model().class_axis);
      }
      done += count;
      if (done < size) tell("Validation", done, size, loss_sum);
    }
    Json figures = {{"validation_loss", loss_sum / static_cast<double>(size)}};
    if (accuracy.counted > 0) {
      figures["validation_accuracy"] =
          static_cast<double>(accuracy.right) / static_cast<double>(accuracy.counted);
    }
    return figures;
  }

  void tell(const std::string& stage, int64_t done, int64_t total, double loss_sum) {
    constexpr std::chrono::milliseconds kInterval(100);
    if (done < total && Clock::now() - told_ < kInterval) return;
    told_ = Clock::now();
    progress_({{"stage", stage},
               {"done", done},
               {"total", total},
               {"loss", loss_sum / static_cast<double>(done)}});
  }

  void require_finite(double loss, std::string_view what) const {
    if (std::isfinite(loss)) return;
    fail(ErrorCode::kRunFailed, "the {} is {} after step {}", what,
         std::isnan(loss) ? "NaN" : "infinite", trainer_->progress().steps);
  }

  // The latest update may be the one that diverged, so it is tried out first.
  void save() {
    if (latest_) require_finite(trainer_->evaluate(latest_->view()).loss, "loss");
    if (!trainer_->has_finite_weights()) {
      fail(ErrorCode::kRunFailed, "a weight is NaN or infinite after step {}",
           trainer_->progress().steps);
    }
    if (checkpoint_path_.empty()) return;
    trainer_->properties[kProperty] = to_text({{"epoch", position_.epoch},
                                               {"samples", position_.samples},
                                               {"loss_sum", position_.loss_sum},
                                               {"settings", settings_}});
    training::write_checkpoint(checkpoint_path_, trainer_->snapshot());
    saved_step_ = trainer_->progress().steps;
  }

  // An interruption loses nothing. Any other failure leaves the checkpoint as it is.
  [[noreturn]] void stop(const Error& error) {
    if (error.code() == ErrorCode::kCancelled && !checkpoint_path_.empty()) save();
    if (!saved_step_) throw Error(error);
    fail(error.code(), "{}; the last good checkpoint, of step {}, is \"{}\"", error.what(),
         *saved_step_, checkpoint_path_);
  }

  const Json* request_;
  Progress progress_;
  std::string checkpoint_path_;
  Json settings_;
  std::unique_ptr<Trainer> trainer_;
  Dataset training_;
  Dataset validation_;
  int64_t batch_size_ = 0;
  int64_t multiple_ = 1;  // Of which every batch must be one.
  int64_t epochs_ = 0;
  Position position_;
  std::optional<OwnedBatch> latest_;
  std::optional<int64_t> saved_step_;
  Clock::time_point told_;
};

}  // namespace

Json train_model(const Json& request, Progress progress) {
  check_paths(request);
  return TrainingRun(request, progress).run();
}

}  // namespace azl::tools
