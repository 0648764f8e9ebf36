// Which scalar functions the SIMD kernels can apply as an activation.
#pragma once

#include <optional>

#include "kernels/epilogue.h"
#include "ops/elementwise.h"

namespace azl::cpu {

std::optional<kernels::Activation> activation_of(const Elementwise& op);

// Of any kind but kNone.
ScalarFunction function_of(kernels::Activation::Kind kind);

}  // namespace azl::cpu
