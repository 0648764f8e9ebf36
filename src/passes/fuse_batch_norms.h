// Takes an activation into the BatchNorm before it, so that training need not keep what lies
// between.
#pragma once

#include "ir/graph.h"

namespace azl {

Graph fuse_batch_norms(const Graph& graph);

}  // namespace azl
