// Makes one product of those that multiply the same value by constant weights, as for the queries,
// keys and values of attention. Their results become slices of its result, and their weights are
// packed side by side, straight from where they lie. It runs after fuse_epilogues.
#pragma once

#include "ir/graph.h"

namespace azl::cpu {

Graph merge_matmuls(const Graph& graph);

}  // namespace azl::cpu
