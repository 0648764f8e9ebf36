// Finds rotary position embedding spelled out with slices, a negation and a concatenation.
#pragma once

#include "ir/graph.h"

namespace azl {

Graph recognize_rotary(const Graph& graph);

}  // namespace azl
