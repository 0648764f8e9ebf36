#include "ops/softmax.h"

#include "ops/elementwise.h"
#include "ops/reduce.h"

namespace azl {

Types Softmax::infer(Graph& /*graph*/, ValueSpan inputs) const {
  if (!is_float(inputs[0].dtype())) fail("softmax needs floats, not {}", inputs[0]);
  return {inputs[0].type()};
}

Values Softmax::decompose(Graph& /*graph*/, ValueSpan inputs) const {
  const DType dtype = inputs[0].dtype();
  const Value x = cast(inputs[0], compute_type(dtype));
  const Value shifted = x - reduce(Reduction::kMaximum, x, {axis});
  const Value weights = exp(shifted);
  const auto sum = [&](Value terms) { return reduce(Reduction::kSum, terms, {axis}); };
  if (!log) return {cast(weights / sum(weights), dtype)};
  // The largest elements weigh 1 and are counted apart, so that a sum just over 1 keeps its digits.
  const Value ones = cast(equal(shifted, scalar_like(x, 0)), x.dtype());
  const Value rest = sum(weights - ones) + (sum(ones) - 1);
  return {cast(shifted - unary(ScalarFunction::kLog1p, rest), dtype)};
}

std::string Softmax::describe() const {
  return formatted("{}axis {}", log ? "log, " : "", axis);
}

Value softmax(Value x, int64_t axis) {
  return emit(Softmax{normalize_axis(axis, x.rank())}, {x});
}

Value log_softmax(Value x, int64_t axis) {
  return emit(Softmax{normalize_axis(axis, x.rank()), true}, {x});
}

}  // namespace azl
