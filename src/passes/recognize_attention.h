// Finds attention spelled out as two matrix products around a softmax.
#pragma once

#include "ir/graph.h"

namespace azl {

Graph recognize_attention(const Graph& graph);

}  // namespace azl
