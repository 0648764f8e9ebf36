// Convolution of an image with few channels in any layout, such as the planes of a photograph.
#pragma once

#include "kernels/convolution/direct.h"

namespace azl::kernels {

// Interleaves a band of the input at a time in the cache, with its padding, so that each row of the
// filter meets one run of adjacent inputs.
void convolve_first_layer(const DirectFilter& filter, const ConvProblem& problem,
                          const Threads& threads);

}  // namespace azl::kernels
