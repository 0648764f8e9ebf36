// Strided views, which providers turn transposes, slices and broadcasts into. Neither operator
// appears before a provider lowers its part of the graph.
#pragma once

#include "ir/graph.h"

namespace azl {

// Other elements of a dense operand's memory, with no copy. Offsets and strides count elements.
struct View {
  static constexpr std::string_view kName = "view";

  Dim offset;
  Shape shape;
  Shape strides;

  Types infer(Graph& /*graph*/, ValueSpan inputs) const { return {{inputs[0].dtype(), shape}}; }
  Shape parameters() const;
  std::string describe() const;
  uint64_t hash() const { return offset.hash(); }
  bool operator==(const View&) const = default;
};

// The elements of a view in row-major order.
struct Copy {
  static constexpr std::string_view kName = "copy";

  Types infer(Graph& /*graph*/, ValueSpan inputs) const { return {inputs[0].type()}; }
  bool operator==(const Copy&) const = default;
};

}  // namespace azl
