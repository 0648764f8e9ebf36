// A convolution's operands in the terms of the SIMD kernels.
#pragma once

#include <array>

#include "cpu/fused_conv.h"
#include "kernels/convolution.h"
#include "runtime/kernel.h"

namespace azl::cpu {

kernels::FilterShape filter_shape(const FusedConv& op, IntSpan weights);
kernels::ImageLayout layout_of(const TensorView& image);

// Before each axis, for a node whose parameters are those of its window.
std::array<int64_t, kernels::kConvAxes> padding_of(const FusedConv& op, const KernelCall& call);

}  // namespace azl::cpu
