// Joins finished convolutions to what feeds them, so that their inputs do not go through memory.
#pragma once

#include "ir/graph.h"

namespace azl::cpu {

// Makes StagedConv and ConvChain nodes from FusedConv nodes.
Graph join_convolutions(const Graph& graph);

}  // namespace azl::cpu
