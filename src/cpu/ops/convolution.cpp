#include "cpu/kernel_table.h"

namespace azl::cpu {

void add_convolution_kernels(KernelTable& /*table*/) {}

}  // namespace azl::cpu
