// The portable passes, which run before any provider sees the graph.
#pragma once

#include "ir/graph.h"

namespace azl {

using Pass = Graph (*)(const Graph& graph);

Graph optimize(const Graph& graph);

// Only the rewrites that make a result more accurate, which run even with optimisation off.
Graph stabilize(const Graph& graph);

}  // namespace azl
