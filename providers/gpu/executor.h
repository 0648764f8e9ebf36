// Runs a plan on a device.
#pragma once

#include "gpu/gpu.h"
#include "gpu/plan.h"

namespace azl::gpu {

// With `replays`, a run at sizes that have been seen before is recorded, if the driver can do that.
ExecutablePointer make_executor(const Gpu& gpu, Plan plan, std::shared_ptr<Budget> budget,
                                bool replays);

}  // namespace azl::gpu
