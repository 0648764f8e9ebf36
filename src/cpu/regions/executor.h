// Runs a lowered region: every step on one tile, then the next tile, so that intermediate results
// never leave the first-level cache.
#pragma once

#include "cpu/regions/program.h"
#include "runtime/kernel.h"

namespace azl::cpu {

// The call's inputs may have any strides.
void run_region(const RegionProgram& program, const KernelCall& call);

// The same for work that is no node of a program. The outputs are dense, and not empty.
void run_region(const RegionProgram& program, std::span<const TensorView> operands,
                std::span<const TensorView> outputs, const Threads& threads);

}  // namespace azl::cpu
