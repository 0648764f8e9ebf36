// Whether a part has enough work to repay its trip to the device.
#pragma once

#include "runtime/provider.h"

namespace azl::gpu {

Refusal refuse_small_part(const Graph& part);

}  // namespace azl::gpu
