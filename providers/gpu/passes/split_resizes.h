// Splits a Resize into small tables of taps, one for each axis, and a kernel that applies them. The
// coordinates need float64 to pick the right neighbours, and that is too slow for every element.
#pragma once

#include "gpu/driver.h"
#include "ops/resize.h"
#include "runtime/provider.h"

namespace azl::gpu {

// Operands: those of Resize after the tensor. Results: the int64 [outputs, taps] positions in the
// input, which are -1 where the output is extrapolated, and their weights.
struct ResizeTaps {
  static constexpr std::string_view kName = "gpu_resize_taps";
  static constexpr bool kNeverFolds = true;

  Sampling sampling;
  size_t position;  // Among the resized axes.
  size_t axis_count;
  Dim inputs;
  Dim outputs;
  Dim taps;
  DType weight_type;
  std::optional<double> scale;  // In place of the operand, where that is constant.

  Types infer(Graph& /*graph*/, ValueSpan /*operands*/) const {
    return {{DType::kInt64, {outputs, taps}}, {weight_type, {outputs, taps}}};
  }
  Shape parameters() const { return {inputs, outputs, taps}; }
  bool operator==(const ResizeTaps&) const = default;
};

// Operands: the tensor, then the positions and the weights for each of `axes`.
struct Resample {
  static constexpr std::string_view kName = "gpu_resample";

  Ints axes;
  Sampling sampling;

  Types infer(Graph& graph, ValueSpan inputs) const;
  std::string describe() const { return to_string(axes); }
  bool operator==(const Resample&) const = default;
};

Refusal refuse_resize(const Node& node, const Capabilities& device);

Graph split_resizes(const Graph& graph);

}  // namespace azl::gpu
