// Folds constant work on either side of a convolution into it.
#pragma once

#include "ir/graph.h"

namespace azl {

// Zero padding in front of a convolution joins its window. Constant factors and terms for each
// channel after one, such as those of batch normalisation, join its weights and its bias. This pass
// expects channels-last graphs, as `sink_transposes` leaves them.
Graph fold_into_convolutions(const Graph& graph);

}  // namespace azl
