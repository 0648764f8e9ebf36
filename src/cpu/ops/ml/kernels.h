// The groups of kernels behind add_ml_kernels.
#pragma once

#include "cpu/kernel_table.h"

namespace azl::cpu {

void add_lookup_kernels(KernelTable& table);
void add_svm_kernels(KernelTable& table);
void add_tree_kernels(KernelTable& table);

}  // namespace azl::cpu
