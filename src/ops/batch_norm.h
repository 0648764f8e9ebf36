// Batch normalisation by the statistics of the batch, as in training. The channels are the last
// axis. Everything but the data is a vector with one element a channel, in the data's compute type.
#pragma once

#include <optional>

#include "ops/elementwise.h"

namespace azl {

// The mean of each channel, and the mean square of the differences from it.
struct ChannelMoments {
  static constexpr std::string_view kName = "channel_moments";

  Types infer(Graph& graph, ValueSpan inputs) const;
  Values decompose(Graph& graph, ValueSpan inputs) const;
  bool operator==(const ChannelMoments&) const = default;
};

// activation((x - mean) / sqrt(variance + epsilon) * gain + bias)
struct BatchNorm {
  static constexpr std::string_view kName = "batch_norm";

  enum Operand : uint8_t { kData, kGain, kBias, kMean, kVariance, kOperandCount };

  double epsilon;
  std::optional<Elementwise> activation;

  Types infer(Graph& graph, ValueSpan inputs) const;
  Values decompose(Graph& graph, ValueSpan inputs) const;
  std::string describe() const;
  bool operator==(const BatchNorm&) const = default;
};

// Operands: those of a BatchNorm whose mean and variance are the moments of its data, then the
// gradient of its result. Gives the gradients of the data, the gain and the bias.
struct BatchNormGradient {
  static constexpr std::string_view kName = "batch_norm_gradient";

  BatchNorm norm;

  Types infer(Graph& graph, ValueSpan inputs) const;
  Values decompose(Graph& graph, ValueSpan inputs) const;
  std::string describe() const { return norm.describe(); }
  bool operator==(const BatchNormGradient&) const = default;
};

struct BatchNormResults {
  Value y;
  Value mean;
  Value variance;  // Divided by the number of elements, not by one less.
};

// `gain` and `bias` may be of any float type.
BatchNormResults batch_norm(Value x, Value gain, Value bias, double epsilon);

}  // namespace azl
