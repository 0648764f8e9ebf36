// Carries the channels-last layout from one convolution or pool to the next.
#pragma once

#include "ir/graph.h"

namespace azl {

// Moves transposes down through the operators that work in any layout, until they meet their
// inverses and cancel. One that has no transpose to channels-last ahead of it moves only where that
// cannot add work, so those in front of matrix products and attention stay free views.
Graph sink_transposes(const Graph& graph);

}  // namespace azl
