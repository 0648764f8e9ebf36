// The rows of the scalar table on vectors of every type, as kernels/elementwise.cpp defines them.
// What the CPU takes from the C library (float64 logarithms, general powers and the like) is a call
// of the CPU's own loop.
#pragma once

#include <span>

#include "jit/codegen/casts.h"
#include "ops/region.h"

namespace azl::jit {

Vector compute(const Elementwise& op, std::span<const Vector> operands);

// `values` are those of the region so far.
Vector compute(const Region::Instruction& instruction, std::span<const Vector> values);

// Of one element, roughly, in vector additions.
int cost_of(const Region::Instruction& instruction);

// Whether it has an instruction for each lane, so that more lanes only make more code.
bool goes_lane_by_lane(const Region::Instruction& instruction);

}  // namespace azl::jit
