// The work around convolutions and products: transposes, global pools, softmax, activations,
// arithmetic and quantisation. The CPU does it at least as well, so the provider takes it only
// where the CPU may not step in.
#pragma once

#include "onednn/layer.h"

namespace azl::onednn {

bool is_minor(const Node& node);

// For a node that `is_minor`.
Layer make_minor_layer(const Node& node, const Situation& situation);

}  // namespace azl::onednn
