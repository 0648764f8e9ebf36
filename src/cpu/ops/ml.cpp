#include "cpu/ops/ml/kernels.h"

namespace azl::cpu {

void add_ml_kernels(KernelTable& table) {
  add_lookup_kernels(table);
  add_svm_kernels(table);
  add_tree_kernels(table);
}

}  // namespace azl::cpu
