// The kernel that runs another provider's part, which can write into a caller's device memory.
#pragma once

#include "runtime/kernel.h"

namespace azl {

class PartKernel : public Kernel {
 public:
  // There is one of `buffers` for each output: a tensor on a device, or nothing.
  virtual void run_into(const KernelCall& call, std::vector<Datum> buffers) const = 0;

  void run(const KernelCall& call) const final {
    run_into(call, std::vector<Datum>(call.output_count()));
  }

  bool makes_outputs() const final { return true; }
};

}  // namespace azl
