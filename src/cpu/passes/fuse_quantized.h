// Gives the quantised products the work that follows them: scaling, bias, residual, activation and
// requantisation. Block products of one left operand become one.
#pragma once

#include "ir/graph.h"

namespace azl::cpu {

Graph fuse_quantized(const Graph& graph);

}  // namespace azl::cpu
