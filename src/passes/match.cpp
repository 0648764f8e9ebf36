#include "passes/match.h"

namespace azl {

std::array<std::pair<Value, Value>, 2> both_orders(Value value) {
  return {{{value.operand(0), value.operand(1)}, {value.operand(1), value.operand(0)}}};
}

std::optional<ConstantMatch> match_constant(Value value, ScalarFunction function) {
  using enum ScalarFunction;
  if (!is_from(value, function)) return {};
  const bool commutes =
      function == kAdd || function == kMultiply || function == kMinimum || function == kMaximum;
  for (const auto& [operand, other] : both_orders(value)) {
    const std::optional<double> constant = scalar_value(other);
    if (constant && has_shape_of(operand, value)) return ConstantMatch{operand, *constant};
    if (!commutes) break;
  }
  return {};
}

Value operand_with(Value value, ScalarFunction function, double constant) {
  const std::optional<ConstantMatch> match = match_constant(value, function);
  return match && match->constant == constant ? match->operand : Value();
}

bool has_shape_of(Value value, Value model) {
  return value.graph().same(value.shape(), model.shape());
}

}  // namespace azl
