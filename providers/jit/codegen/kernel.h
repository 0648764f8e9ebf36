// Generates a plan's module, whose function @kernel is an Entry.
#pragma once

#include "jit/codegen/writer.h"
#include "jit/plan.h"

namespace azl::jit {

// Symbolic sizes are slots, so plans that differ only in those give the same text.
Source write_kernel(const Plan& plan, const Target& target);

}  // namespace azl::jit
