// Replaces the markers of ops/gradient.h by the nodes that compute the gradients.
#pragma once

#include "ir/graph.h"

namespace azl {

bool has_gradient_markers(const Graph& graph);

// With `optimize`, composites are recognised and transposes cancelled first, so that the backward
// nodes are fused ones, and in the layout of the forward nodes.
Graph differentiate(const Graph& graph, bool optimize);

}  // namespace azl
