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
  const Value sum = reduce(Reduction::kSum, weights, {axis});
  return {cast(log ? shifted - azl::log(sum) : weights / sum, dtype)};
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
