// Runs a lowered region: every step on one tile, then the next tile, so that intermediate results
// never leave the first-level cache.
#pragma once

#include "cpu/regions/program.h"
#include "runtime/kernel.h"

namespace azl::cpu {

// The call's inputs may have any strides.
void run_region(const RegionProgram& program, const KernelCall& call);

}  // namespace azl::cpu
