// The kernels of the operators that only gradients use.
#pragma once

#include "cpu/kernel_table.h"

namespace azl::cpu {

void add_backward_kernels(KernelTable& table);

}  // namespace azl::cpu
