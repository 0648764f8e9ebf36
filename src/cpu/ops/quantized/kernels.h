// The kernels of quantised products.
#pragma once

#include "runtime/kernel.h"

namespace azl::cpu {

KernelPointer make_integer_product(KernelSetup& setup);
KernelPointer make_block_product(KernelSetup& setup);

}  // namespace azl::cpu
