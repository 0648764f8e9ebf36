// Identities that hold bit for bit: neutral operands, double negation, squares and lossless casts.
#pragma once

#include "ir/graph.h"

namespace azl {

Graph simplify_algebra(const Graph& graph);

}  // namespace azl
