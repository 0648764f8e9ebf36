// Softmax and its logarithm.
#pragma once

#include "ir/graph.h"

namespace azl {

// Along one axis, in the compute type. A line that is all minus infinity gives NaN.
struct Softmax {
  static constexpr std::string_view kName = "softmax";

  int axis;
  bool log = false;

  Types infer(Graph& graph, ValueSpan inputs) const;
  Values decompose(Graph& graph, ValueSpan inputs) const;
  std::string describe() const;
  bool operator==(const Softmax&) const = default;
};

// The axis may be negative.
Value softmax(Value x, int64_t axis);
Value log_softmax(Value x, int64_t axis);

}  // namespace azl
