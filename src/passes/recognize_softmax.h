// Finds softmax and log-softmax spelled out with reductions, as in their ONNX function bodies.
#pragma once

#include "ir/graph.h"

namespace azl {

Graph recognize_softmax(const Graph& graph);

}  // namespace azl
