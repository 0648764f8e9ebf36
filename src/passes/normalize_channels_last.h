// Keeps the results of convolutions channels-last through group and instance normalisation.
#pragma once

#include "ir/graph.h"

namespace azl {

// Whether the pass could change the graph.
bool has_convolutions_and_norms(const Graph& graph);

// Must come before `sink_transposes`, which cancels the transposes that it makes.
Graph normalize_channels_last(const Graph& graph);

}  // namespace azl
