// The kernels of AppendToCache and GrowCache.
#pragma once

#include "runtime/kernel.h"

namespace azl::cpu {

KernelPointer make_append_to_cache(KernelSetup& setup);
KernelPointer make_grow_cache(KernelSetup& setup);

}  // namespace azl::cpu
