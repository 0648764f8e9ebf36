// Keeps the activations of a float16 or bfloat16 model in float32 from one product to the next.
// The kernels compute in float32 anyway, so this only drops conversions, and the roundings that
// came with them. Weights and caches stay narrow, and so does every Cast that the model asks for.
#pragma once

#include "ir/graph.h"

namespace azl::cpu {

Graph widen_halves(const Graph& graph);

}  // namespace azl::cpu
