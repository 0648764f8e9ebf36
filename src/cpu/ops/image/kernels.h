// The factories of the image family's kernels.
#pragma once

#include "runtime/kernel.h"

namespace azl::cpu {

KernelPointer make_pool(KernelSetup& setup);
KernelPointer make_pool_indices(KernelSetup& setup);
KernelPointer make_group_moments(KernelSetup& setup);
KernelPointer make_fold(KernelSetup& setup);
KernelPointer make_resize(KernelSetup& setup);
KernelPointer make_sample_points(KernelSetup& setup);
KernelPointer make_pool_regions(KernelSetup& setup);
KernelPointer make_suppress_boxes(KernelSetup& setup);

}  // namespace azl::cpu
