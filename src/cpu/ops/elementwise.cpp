#include "cpu/kernel_table.h"

namespace azl::cpu {

void add_elementwise_kernels(KernelTable& /*table*/) {}

}  // namespace azl::cpu
