// Turns matrix products that are computed in float32 into FusedMatMul, and moves the bias,
// residual, activation, scale and shift that follow each into its epilogue.
#pragma once

#include "ir/graph.h"

namespace azl::cpu {

Graph fuse_epilogues(const Graph& graph);

}  // namespace azl::cpu
