#include "ir/constants.h"

#include <cstdlib>

#include "ir/basic_ops.h"
#include "ir/recipe.h"
#include "tensor/convert.h"

namespace azl {
namespace {

// Whether `value` is constant, with elements that convert to numbers and at most `most` of them.
bool is_small_numeric_constant(Value value, int64_t most) {
  return value.is_constant() && (is_numeric(value.dtype()) || value.dtype() == DType::kBool) &&
         value.type().count().value() <= most;
}

}  // namespace

Value constant(Graph& graph, Tensor tensor) {
  // A small copy is aligned, and keeps no page of the file in memory.
  if (tensor.count() <= kSmallConstant && !tensor.is_aligned()) tensor = tensor.clone();
  return graph.add(make_op(Constant{std::move(tensor)}), {}).front();
}

Value scalar(Graph& graph, double value, DType dtype) {
  return constant(graph, convert(Tensor::scalar(value), dtype));
}

Value scalar_like(Value model, double value) {
  return scalar(model.graph(), value, model.dtype());
}

Value dim_tensor(Graph& graph, Shape elements, std::optional<Ints> dims, DType dtype) {
  Ints shape = dims.value_or(Ints{static_cast<int64_t>(elements.size())});
  if (is_static(elements)) {
    return constant(graph, convert(Tensor::of(std::move(shape), static_values(elements)), dtype));
  }
  return graph.add(make_op(DimTensor{dtype, std::move(shape), std::move(elements)}), {}).front();
}

Value dim_scalar(Graph& graph, const Dim& element, DType dtype) {
  return dim_tensor(graph, {element}, Ints{}, dtype);
}

Tensor evaluate(Value value) {
  if (const auto* literal = value.from<Constant>()) return literal->tensor.aligned();
  AZL_ASSERT(value.is_constant());
  return cook(*value.node().recipe(), *value.graph().options().evaluator)[value.index()].aligned();
}

std::optional<double> scalar_value(Value value) {
  if (!is_small_numeric_constant(value, 1) || value.type().count().is(0)) return std::nullopt;
  const double number = to_vector<double>(evaluate(value))[0];
  if (is_integer(value.dtype()) && std::abs(number) >= 0x1p53) return std::nullopt;
  return number;
}

std::optional<Shape> symbolic_value(Value value) {
  if (const auto* sizes = value.from<DimTensor>()) return sizes->elements;
  if (!is_small_numeric_constant(value, kSmallConstant) || is_float(value.dtype()) ||
      value.dtype() == DType::kUint64) {
    return std::nullopt;
  }
  return to_shape(to_vector<int64_t>(evaluate(value)));
}

}  // namespace azl
