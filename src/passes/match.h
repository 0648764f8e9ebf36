// Small pieces for matching arithmetic in rewrites.
#pragma once

#include <array>
#include <optional>
#include <utility>

#include "ops/elementwise.h"

namespace azl {

// The two operands of the node that makes `value`, as they stand and swapped.
std::array<std::pair<Value, Value>, 2> both_orders(Value value);

struct ConstantMatch {
  Value operand;
  double constant;
};

// Matches `function(operand, constant)`, and the reverse order for sums, products, minima and
// maxima. The constant has one element, and the operand has the shape of `value`.
std::optional<ConstantMatch> match_constant(Value value, ScalarFunction function);

// The operand of such a match if the constant is `constant`, else null.
Value operand_with(Value value, ScalarFunction function, double constant);

bool has_shape_of(Value value, Value model);

}  // namespace azl
