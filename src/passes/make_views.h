// Turns transposes, slices and broadcasts into strided views, the last step of lowering.
#pragma once

#include "base/function_ref.h"
#include "ir/graph.h"

namespace azl {

// Whether the kernel of `node` can read this operand through any strides.
using TakesStrides = FunctionRef<bool(const Node& node, size_t operand)>;

// A chain of them, reshapes included, becomes one view. It is copied only for a kernel that does
// not take strides.
Graph make_views(const Graph& graph, TakesStrides takes_strides);

Shape row_major_strides(const Shape& shape);

}  // namespace azl
