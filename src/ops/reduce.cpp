#include "ops/reduce.h"

#include <array>

#include "ops/dim_folding.h"

namespace azl {
namespace {

void require_arithmetic(Value x) {
  compute_type(x.dtype());
  if (is_sub_byte(x.dtype())) fail("cannot do arithmetic on {}", x.dtype());
}

}  // namespace

Types Reduce::infer(Graph& /*graph*/, ValueSpan inputs) const {
  Type type = inputs[0].type();
  require_arithmetic(inputs[0]);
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

Types ArgReduce::infer(Graph& graph, ValueSpan inputs) const {
  require_arithmetic(inputs[0]);
  Shape shape = inputs[0].shape();
  graph.require_at_least(shape[axis], 1, "the axis to search in {} is empty", inputs[0]);
  shape[axis] = 1;
  return {{DType::kInt64, shape}};
}

std::string ArgReduce::describe() const {
  return formatted("{} {} axis {}", search.last ? "last" : "first",
                   search.largest ? "largest" : "smallest", axis);
}

Types Accumulate::infer(Graph& /*graph*/, ValueSpan inputs) const {
  require_arithmetic(inputs[0]);
  if (how.kind == Accumulation::Kind::kLogSumExp && !is_float(inputs[0].dtype())) {
    fail("expected floating-point elements, but got {}", inputs[0]);
  }
  return {inputs[0].type()};
}

std::string Accumulate::describe() const {
  constexpr std::array kNames = {"sum", "product", "log_sum_exp"};
  return formatted("{}{}{} axis {}", how.exclusive ? "exclusive " : "",
                   how.reverse ? "reverse " : "", kNames[static_cast<size_t>(how.kind)], axis);
}

Value reduce(Reduction reduction, Value x, const Ints& axes) {
  return emit(Reduce{reduction, normalize_axes(axes, x.rank())}, {x});
}

Value arg_reduce(ArgSearch search, Value x, int64_t axis) {
  return emit(ArgReduce{search, normalize_axis(axis, x.rank())}, {x});
}

Value accumulate(Accumulation how, Value x, int64_t axis) {
  return emit(Accumulate{how, normalize_axis(axis, x.rank())}, {x});
}

}  // namespace azl
