// The instruction sets that code is generated for. They are the levels of the CPU's own kernels, so
// code runs on every processor of its level.
#pragma once

#include <string_view>
#include <vector>

#include "base/cpu.h"

namespace azl::jit {

struct Target {
  Isa isa;
  const char* triple;
  const char* features;
  int vector_bytes;
  int least_masked_bytes = 0;  // Loads and stores of elements this wide take a mask; 0 for none.
  bool can_round = true;
  bool has_float16 = false;  // Conversions from and to float32.
};

// Those that this processor can run, the best first. Empty on other architectures than x86-64 and
// AArch64.
std::vector<const Target*> usable_targets();

// Throws kInvalidArgument if there is none of that name.
const Target& target_named(std::string_view name);

}  // namespace azl::jit
