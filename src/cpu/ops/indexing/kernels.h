// The factories of the indexing family's kernels.
#pragma once

#include "runtime/kernel.h"

namespace azl::cpu {

KernelPointer make_pad(KernelSetup& setup);
KernelPointer make_gather_elements(KernelSetup& setup);
KernelPointer make_gather_slices(KernelSetup& setup);
KernelPointer make_scatter_elements(KernelSetup& setup);
KernelPointer make_scatter_slices(KernelSetup& setup);
KernelPointer make_top_indices(KernelSetup& setup);
KernelPointer make_unique_rows(KernelSetup& setup);
KernelPointer make_nonzero(KernelSetup& setup);
KernelPointer make_pack_codes(KernelSetup& setup);
KernelPointer make_unpack_codes(KernelSetup& setup);

}  // namespace azl::cpu
