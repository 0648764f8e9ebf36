// The portable passes, which run before any provider sees the graph.
#pragma once

#include "ir/graph.h"

namespace azl {

using Pass = Graph (*)(const Graph& graph);

Graph optimize(const Graph& graph);

}  // namespace azl
