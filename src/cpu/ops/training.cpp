#include "cpu/ops/training.h"

namespace azl::cpu {

void add_training_kernels(KernelTable& /*table*/) {}

}  // namespace azl::cpu
