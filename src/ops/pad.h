// Growing or cropping a tensor at its borders.
#pragma once

#include "ir/graph.h"

namespace azl {

// As in numpy.pad: reflection and wrapping repeat as often as the padding needs.
enum class PadMode : uint8_t { kConstant, kReflect, kEdge, kWrap };

// Operands: the tensor, and for kConstant a rank-0 filler, which is zero if omitted.
// There is an amount for every axis. Negative ones crop, and do so before any padding.
struct Pad {
  static constexpr std::string_view kName = "pad";

  PadMode mode;
  Shape before;
  Shape after;

  Types infer(Graph& graph, ValueSpan inputs) const;
  Value simplify(Graph& graph, ValueSpan inputs) const;
  Shape parameters() const;  // `before`, then `after`.
  size_t moved_operands(size_t count) const { return count; }
  std::string describe() const;
  bool operator==(const Pad&) const = default;
};

// `value` has one element. Where all its bits are known to be zero, the node omits it.
Value pad(Value x, Shape before, Shape after, PadMode mode = PadMode::kConstant, Value value = {});

}  // namespace azl
