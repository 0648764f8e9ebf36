// Lets each thread make all the trips for its own band of the state's rows, where no row needs
// another. The threads then neither wait for one another nor pass results between their caches.
#pragma once

#include "jit/loops/planner.h"

namespace azl::jit {

// Rewrites the trips' steps in terms of a band, and sets `plan.bands`, unless the rows are known to
// depend on one another.
void cut_into_bands(LoopPlan& plan);

}  // namespace azl::jit
