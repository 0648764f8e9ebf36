#include "cpu/kernel_table.h"

namespace azl::cpu {

void add_reduce_kernels(KernelTable& /*table*/) {}

}  // namespace azl::cpu
