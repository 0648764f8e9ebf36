// The text at the head of every program. It hides the differences between the dialects, so that
// kernels are written once, in what OpenCL C, CUDA and HIP have in common.
#pragma once

#include "gpu/driver.h"

namespace azl::gpu {

// `index_t` has 64 bits if the program is wide, and otherwise 32.
std::string prelude(const Capabilities& device, bool wide);

}  // namespace azl::gpu
