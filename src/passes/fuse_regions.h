// Fuses neighbouring Elementwise and Cast nodes into Region nodes.
#pragma once

#include "ir/graph.h"

namespace azl {

// It hides those nodes from other rewrites, so it comes last.
Graph fuse_regions(const Graph& graph);

}  // namespace azl
