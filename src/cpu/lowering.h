// The CPU provider's passes, in order.
#pragma once

#include "ir/graph.h"

namespace azl::cpu {

// Gives a graph in which every node is a view or has a kernel. Fuses only with `optimize`.
Graph lower(const Graph& graph, bool optimize);

}  // namespace azl::cpu
