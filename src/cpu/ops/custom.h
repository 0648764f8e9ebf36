// The kernel that calls an operator of the host program.
#pragma once

#include "cpu/kernel_table.h"

namespace azl::cpu {

void add_custom_kernels(KernelTable& table);

}  // namespace azl::cpu
