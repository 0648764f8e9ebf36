// Replaces what the CPU has no kernel for.
#pragma once

#include "ir/graph.h"

namespace azl::cpu {

// Decomposes composites that no kernel accepts, and widens elements of under 8 bits around the
// operators that move them.
Graph legalize(const Graph& graph);

}  // namespace azl::cpu
