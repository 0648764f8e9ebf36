#include "cpu/kernel_table.h"

namespace azl::cpu {

void add_ml_kernels(KernelTable& /*table*/) {}

}  // namespace azl::cpu
