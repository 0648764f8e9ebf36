#include "ops/reduce.h"

#include <array>

#include "ops/dim_folding.h"

namespace azl {

Types Reduce::infer(Graph& /*graph*/, ValueSpan inputs) const {
  Type type = inputs[0].type();
  compute_type(type.dtype);
  for (const int64_t axis : axes) type.shape[axis] = 1;
  return {type};
}

Value Reduce::simplify(Graph& /*graph*/, ValueSpan inputs) const {
  const Value x = inputs[0];
  if (axes.empty()) return x;
  if (static_cast<int>(axes.size()) != x.rank()) return {};
  switch (reduction) {
    case Reduction::kSum:
      return fold_dim_reduction(ScalarFunction::kAdd, x);
    case Reduction::kProduct:
      return fold_dim_reduction(ScalarFunction::kMultiply, x);
    case Reduction::kMinimum:
      return fold_dim_reduction(ScalarFunction::kMinimum, x);
    case Reduction::kMaximum:
      return fold_dim_reduction(ScalarFunction::kMaximum, x);
    default:
      return {};
  }
}

std::string Reduce::describe() const {
  constexpr std::array kNames = {"sum", "mean", "product", "minimum", "maximum"};
  return formatted("{} {}", kNames[static_cast<size_t>(reduction)], axes);
}

Value reduce(Reduction reduction, Value x, const Ints& axes) {
  return emit(Reduce{reduction, normalize_axes(axes, x.rank())}, {x});
}

}  // namespace azl
