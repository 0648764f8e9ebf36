// Watching the kernels of a run, as a profiler does. Set RunOptions::observer.
#pragma once

#include "runtime/schedule.h"

namespace azl {

// Called on the thread that started the run. The kernels of a subgraph, or of another provider's
// part, come between the two calls for the kernel that runs them.
class RunObserver {
 public:
  virtual ~RunObserver() = default;

  virtual void kernel_begins(const Step& step) = 0;

  // Not called if the kernel throws. `views` is indexed by slot, as `schedule.slots` is.
  virtual void kernel_ends(const Schedule& schedule, const Step& step, const TensorView* views) = 0;
};

}  // namespace azl
