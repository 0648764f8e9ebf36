// Makes one product of the block products that share a left operand, such as the projections to
// queries, keys and values. The operand is then quantised once, and the threads meet once.
#pragma once

#include "ir/graph.h"

namespace azl::cpu {

Graph merge_block_matmuls(const Graph& graph);

}  // namespace azl::cpu
