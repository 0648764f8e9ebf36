#include "import/onnx/batch_normalization.h"

#include "import/operands.h"
#include "import/training_mode.h"
#include "ops/batch_norm.h"
#include "ops/movement.h"

namespace azl::import {
namespace {

// In one wide type. All but the data have the shape of the first axes after the batch.
struct Operands {
  Value x;
  Value scale;
  Value bias;
  Value mean;
  Value variance;
  double epsilon;
};

// Up to opset 13 it is the number of outputs that tells the mode.
bool is_written_for_training(const NodeContext& node) {
  if (node.opset() >= 14) return node.flag("training_mode");
  for (size_t i = 1; i < node.output_count(); ++i) {
    if (node.wants_output(i)) return !node.flag("is_test");
  }
  return false;
}

Operands read_operands(const NodeContext& node) {
  const Value input = node.input(0);
  if (!is_float(input.dtype()) || input.rank() == 0) fail("cannot normalise {}", input);
  const bool has_doubles =
      input.dtype() == DType::kFloat64 || node.input(3).dtype() == DType::kFloat64;
  const DType dtype = has_doubles ? DType::kFloat64 : DType::kFloat32;
  const Value x = cast(input.rank() == 1 ? unsqueeze(input, {1}) : input, dtype);

  // Without `spatial`, every element of a sample has statistics of its own.
  const bool per_element =
      node.opset() < 9 && !node.flag("spatial", true) && node.input(1).rank() > 1;
  const Shape listed(x.shape().begin() + 1, per_element ? x.shape().end() : x.shape().begin() + 2);
  const auto parameter = [&](size_t i, std::string_view name) {
    require_shape(node.input(i), listed, name);
    return reshape(cast(node.input(i), dtype), listed);
  };
  return {.x = x,
          .scale = parameter(1, "the scale"),
          .bias = parameter(2, "the bias"),
          .mean = parameter(3, "the mean"),
          .variance = parameter(4, "the variance"),
          .epsilon = node.float_attribute("epsilon", 1e-5F)};
}

// A lone value would always give the bias, so nothing before the node could learn.
bool has_spread(const Operands& given) {
  return given.x.type().count() != given.scale.type().count();
}

BatchNormResults by_running_statistics(const Operands& given) {
  Shape aligned = given.scale.shape();
  aligned.resize(given.x.rank() - 1, 1);
  const Value centred = given.x - reshape(given.mean, aligned);
  const Value factor =
      reshape(given.scale, aligned) / sqrt(reshape(given.variance, aligned) + given.epsilon);
  return {centred * factor + reshape(given.bias, aligned), given.mean, given.variance};
}

BatchNormResults by_batch_statistics(const Operands& given) {
  const Shape& listed = given.scale.shape();
  const Shape channels = {product(listed)};
  const Value x = merge_axes(given.x, 1, 1 + given.scale.rank());
  const BatchNormResults results = batch_norm(to_channels_last(x), reshape(given.scale, channels),
                                              reshape(given.bias, channels), given.epsilon);
  return {to_channels_first(results.y), reshape(results.mean, listed),
          reshape(results.variance, listed)};
}

}  // namespace

Values batch_normalization(NodeContext& node) {
  const Operands given = read_operands(node);
  const bool written = is_written_for_training(node);
  TrainingMode* mode = TrainingMode::of(node);
  const bool learns = !given.scale.is_constant() || !given.bias.is_constant();
  const bool trains =
      mode != nullptr ? mode->trains_batch_norm(written, learns && has_spread(given)) : written;
  const BatchNormResults used = trains ? by_batch_statistics(given) : by_running_statistics(given);
  const double momentum = node.float_attribute("momentum", 0.9F);
  if (trains && mode != nullptr) {
    mode->update_statistic(node.input(3), used.mean, momentum);
    mode->update_statistic(node.input(4), used.variance, momentum);
  }

  const Value input = node.input(0);
  Values outputs = {reshape(cast(used.y, input.dtype()), input.shape())};
  if (!written) return outputs;
  const auto add_statistic = [&](Value value) {
    outputs.push_back(cast(value, node.input(3).dtype()));
  };
  add_statistic(trains ? given.mean * momentum + used.mean * (1 - momentum) : given.mean);
  add_statistic(trains ? given.variance * momentum + used.variance * (1 - momentum)
                       : given.variance);
  if (node.opset() >= 14) return outputs;
  add_statistic(used.mean);
  add_statistic(used.variance);
  return outputs;
}

}  // namespace azl::import
