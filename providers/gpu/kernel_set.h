// The generated kernels of one part, which are compiled together.
#pragma once

#include <array>
#include <unordered_map>

#include "gpu/driver.h"

namespace azl::gpu {

class KernelSet {
 public:
  explicit KernelSet(const Capabilities& device) : device_(device) {}

  // `definition` is all that follows the kernel's name. Equal ones are one kernel. Gives its
  // number.
  size_t add(std::string_view kind, int threads, const std::string& definition);

  // Indices have 32 bits, which is faster, unless the program is wide.
  ProgramSource source(bool wide) const;

  // Compiles the narrow program. The wide one waits until a tensor needs it.
  void compile(Driver& driver, CodeCache cache, const Threads& threads);
  Module& module(bool wide);

 private:
  Capabilities device_;
  std::vector<KernelSource> kernels_;
  std::unordered_map<std::string, size_t> numbers_;

  Driver* driver_ = nullptr;
  CodeCache cache_{""};
  Threads threads_{1};
  std::array<std::unique_ptr<Module>, 2> modules_;
};

}  // namespace azl::gpu
