// The kernels of losses and optimisers.
#pragma once

#include "cpu/kernel_table.h"

namespace azl::cpu {

void add_training_kernels(KernelTable& table);

}  // namespace azl::cpu
