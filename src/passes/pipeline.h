// The portable passes, which run before any provider sees the graph.
#pragma once

#include "ir/graph.h"

namespace azl {

using Pass = Graph (*)(const Graph& graph);

Graph optimize(const Graph& graph);

// Its first part, which finds the activations, norms and attention that a model spells out.
Graph recognize_composites(const Graph& graph);

// Only the rewrites that make a result more accurate, which run even with optimisation off.
Graph stabilize(const Graph& graph);

}  // namespace azl
