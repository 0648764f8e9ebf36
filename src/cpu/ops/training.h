// The kernels that only a trainer uses, beside those of gradients.
#pragma once

#include "cpu/kernel_table.h"

namespace azl::cpu {

void add_training_kernels(KernelTable& table);

}  // namespace azl::cpu
