// Turns activations that an exporter has spelled out into single rows of the scalar table, which
// matrix products and convolutions can then absorb.
#pragma once

#include "ir/graph.h"

namespace azl {

Graph recognize_activations(const Graph& graph);

}  // namespace azl
