#include "cpu/ops/backward.h"

namespace azl::cpu {

void add_backward_kernels(KernelTable& /*table*/) {}

}  // namespace azl::cpu
