// A product of a sequence's slice by fixed weights does not depend on the state. Done for the whole
// sequence at once, it reads the weights once instead of on every trip.
#pragma once

#include "ir/graph.h"

namespace azl::jit {

// The loop makes exactly `trips` trips, a size of the body's own.
Graph batch_products(const Graph& body, size_t state_count, const Dim& trips);

}  // namespace azl::jit
