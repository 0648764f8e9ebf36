// Finds layer and RMS normalisation spelled out in arithmetic, and folds in gains and biases.
#pragma once

#include "ir/graph.h"

namespace azl {

Graph recognize_norms(const Graph& graph);

}  // namespace azl
