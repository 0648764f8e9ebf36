// Convolution with weights that serve only once, as when a model computes them. On a small map,
// packing them would cost more than the arithmetic.
#pragma once

#include "kernels/convolution.h"

namespace azl::kernels {

bool suits_unpacked_weights(const FilterShape& shape, const ImageLayout& output);

// `weights` is [outputs, inputs, taps...], and the output is dense.
void convolve_unpacked(const FilterShape& shape, const float* weights, const ConvProblem& problem,
                       const Threads& threads);

}  // namespace azl::kernels
