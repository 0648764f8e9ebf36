// Turns transposes, slices and broadcasts into strided views, the last step of lowering.
#pragma once

#include "ir/graph.h"

namespace azl::cpu {

// A chain of them, reshapes included, becomes one view. It is copied only for a kernel that does
// not take strides.
Graph make_views(const Graph& graph);

}  // namespace azl::cpu
