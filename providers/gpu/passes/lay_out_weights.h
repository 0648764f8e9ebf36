// Stores the weights of convolutions in the order in which the generated kernels read them.
#pragma once

#include "gpu/library.h"

namespace azl::gpu {

// `x` as it is, but lying in memory with its axes in this order. A constant is rearranged at load.
Value stored_as(Value x, const Ints& order);

// The order [kernel..., input channels, output channels] for the weights of a Conv or its
// transpose.
Ints kernel_first_order(int rank, bool transposed);

Graph lay_out_weights(const Graph& graph, const Library& library);

}  // namespace azl::gpu
