// The portable pass of that name, for the CPU's kernels.
#pragma once

#include "ir/graph.h"

namespace azl::cpu {

Graph make_views(const Graph& graph);

}  // namespace azl::cpu
