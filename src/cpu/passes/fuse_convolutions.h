// Gives convolutions the elementwise work that follows them.
#pragma once

#include "ir/graph.h"

namespace azl::cpu {

Graph fuse_convolutions(const Graph& graph);

}  // namespace azl::cpu
