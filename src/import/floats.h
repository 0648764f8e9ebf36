// For operators that are a formula: it is worked in float32 or float64, and rounded once.
#pragma once

#include "import/operands.h"
#include "ops/elementwise.h"

namespace azl::import {

inline Value float_input(const NodeContext& node, size_t i) {
  const Value x = node.input(i);
  if (!is_float(x.dtype())) fail("input {} must have floating-point elements, but is {}", i, x);
  return x;
}

inline Value float32_input(const NodeContext& node, size_t i) {
  return cast(float_input(node, i), DType::kFloat32);
}

// Narrow floats become float32, and integers float64.
inline Value as_wide_float(Value x) {
  return is_float(x.dtype()) ? widened(x) : cast(x, DType::kFloat64);
}

template <class Formula>
Value in_wide_floats(Value x, const Formula& formula) {
  return cast(formula(as_wide_float(x)), x.dtype());
}

}  // namespace azl::import
