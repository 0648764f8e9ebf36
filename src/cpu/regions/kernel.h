// The kernel that runs a region tile by tile.
#pragma once

#include "ops/region.h"
#include "runtime/kernel.h"

namespace azl::cpu {

// `operands` are those of the node that the kernel is for. They may have any strides.
KernelPointer make_region_kernel(const Region& region, ValueSpan operands);

}  // namespace azl::cpu
