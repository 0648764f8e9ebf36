// Turns float work between quantisation steps into integer work. Every rounding to a code stays.
#pragma once

#include "ir/graph.h"

namespace azl {

// Convolutions and matrix products of dequantised operands become integer ones, or keep their
// weights in blocks. Rearrangements, lookups and maximum pools work on the codes.
Graph recognize_quantized(const Graph& graph);

// Whether a rank-0 scale is a positive constant, so far from the ends of float32 that multiplying
// by it keeps 8-bit codes apart and in order, and products of two such scales stay normal.
bool is_ordinary_scale(Value scale);

}  // namespace azl
