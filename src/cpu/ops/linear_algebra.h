// The kernels of the matmul family other than plain products.
#pragma once

#include "runtime/kernel.h"

namespace azl::cpu {

KernelPointer make_grouped_matmul(KernelSetup& setup);
KernelPointer make_determinant(KernelSetup& setup);

}  // namespace azl::cpu
