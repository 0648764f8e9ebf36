// Says why something that looks like attention is left as separate nodes.
#pragma once

#include "ir/graph.h"

namespace azl {

// For a product that was not recognised. Silent unless a softmax of another product leads to it.
void explain_unfused_attention(const Node& product);

}  // namespace azl
