// Saves memory in training: a cheap result that the backward pass needs is not kept for it, but
// computed again there, if its operands are kept anyway.
#pragma once

#include "ir/graph.h"

namespace azl {

// For a lowered graph, after `make_views`. One with no backward operator stays as it is.
Graph recompute_cheap_results(Graph graph);

}  // namespace azl
