// An operation that is a list of generated kernels.
#pragma once

#include <functional>

#include "gpu/generator/array.h"
#include "gpu/operation.h"

namespace azl::gpu {

// Sizes are positions in the operation's list of them.
struct KernelLaunch {
  size_t kernel;
  int threads;
  size_t groups;  // It is skipped where there are none.
  std::vector<BufferName> buffers;
  std::vector<size_t> arguments;
};

using FaultText = std::function<std::string(int64_t value, const Operands& operands)>;

struct GeneratedOperation final : Operation {
  std::shared_ptr<KernelSet> kernels;
  std::vector<KernelLaunch> launches;
  Shape all_sizes;                // Whatever an index may reach, so that it decides their width.
  std::vector<size_t> workspace;  // The bytes of each array.
  FaultText explain;

  Shape sizes() const override { return all_sizes; }
  LaunchPointer prepare(const Operands& operands) const override;
  bool can_fault() const override { return static_cast<bool>(explain); }
  std::string fault_text(int64_t value, const Operands& operands) const override {
    return explain(value, operands);
  }
};

}  // namespace azl::gpu
