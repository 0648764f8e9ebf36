// What compiling a lowered part decides: an operation for each node, and where each value lives.
#pragma once

#include "gpu/library.h"
#include "runtime/executable.h"
#include "runtime/schedule.h"

namespace azl::gpu {

// The runtime's own schedule, in which the weights are further inputs and every size is known at
// entry. So each slot is an input, a result (kHeap), an alias or in a shared buffer.
struct Plan {
  Schedule schedule;
  std::vector<OperationPointer> operations;  // By step; null for a step that is no kernel.
  std::vector<Tensor> weights;
  std::shared_ptr<KernelSet> kernels;
};

// `upload` puts a dense constant on the device.
Plan make_plan(const Graph& lowered, const Capabilities& device, const Library& library,
               FunctionRef<Tensor(Value constant)> upload);

}  // namespace azl::gpu
