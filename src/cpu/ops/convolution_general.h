// Conv and ConvTranspose for every type and rank.
#pragma once

#include "runtime/kernel.h"

namespace azl::cpu {

KernelPointer make_general_convolution(KernelSetup& setup);

}  // namespace azl::cpu
