// The CPU provider, which runs whatever no other provider claims.
#pragma once

#include "runtime/provider.h"

namespace azl::cpu {

const PartProvider& provider();

// The kernel for a node of a graph that this provider has lowered.
KernelPointer make_table_kernel(KernelSetup& setup);

// Folds constants with the CPU's kernels. Under a `memory_limit`, an evaluation may take that many
// bytes beyond what is in proportion to the weights that it reads.
std::shared_ptr<const Evaluator> make_evaluator(Threads threads, uint64_t memory_limit = 0);

}  // namespace azl::cpu
