#include "cpu/epilogue.h"

#include <algorithm>
#include <cmath>

#include "cpu/activation.h"
#include "ops/elementwise.h"
#include "ops/movement.h"

namespace azl::cpu {
namespace {

using kernels::Activation;

// `term` with one float32 element for each of `columns`, or null if it varies along another axis.
Value as_columns(Value term, const Dim& columns) {
  for (int axis = 0; axis + 1 < term.rank(); ++axis) {
    if (!term.dim(axis).is(1)) return {};
  }
  const Dim size = term.type().count();
  const bool is_repeated = size.is(1) && term.is_constant() && columns.is_static();
  if (!is_repeated && !term.graph().same(size, columns)) return {};
  const Value flat = cast(reshape(term, {size}), DType::kFloat32);
  return is_repeated ? broadcast_to(flat, {columns}) : flat;
}

bool is_linear(const EpilogueTerms& terms) {
  return terms.activation.kind == Activation::Kind::kNone && !terms.scale;
}

bool add_columns(EpilogueTerms& terms, Value addend) {
  if (is_linear(terms) && !terms.bias && (!terms.residual || is_moderate(addend))) {
    terms.bias = addend;
    return true;
  }
  if (!is_moderate(addend)) return false;
  if (is_linear(terms)) {
    if (!is_moderate(terms.bias)) return false;
    terms.bias = terms.bias + addend;
  } else if (terms.scale) {
    terms.shift = terms.shift + addend;
  } else {
    terms.scale = full(addend.graph(), addend.shape(), 1, DType::kFloat32);
    terms.shift = addend;
  }
  return true;
}

bool multiply_columns(EpilogueTerms& terms, Value factor) {
  if (!is_moderate(factor)) return false;
  if (terms.scale) {
    if (!is_moderate(terms.scale) || !is_moderate(terms.shift)) return false;
    terms.scale = terms.scale * factor;
    terms.shift = terms.shift * factor;
  } else {
    terms.scale = factor;
    terms.shift = full(factor.graph(), factor.shape(), -0.0, DType::kFloat32);  // Keeps -0.
  }
  return true;
}

bool add_residual(EpilogueTerms& terms, Value addend, Value result, Value producer) {
  if (!is_linear(terms) || terms.residual) return false;
  if (!result.graph().same(addend.shape(), result.shape())) return false;
  terms.residual = reshape(cast(addend, DType::kFloat32), producer.shape());
  return true;
}

// Extends `terms` by `node`, whose operand `position` is the result of `producer`.
bool extend(EpilogueTerms& terms, const Node& node, size_t position, Value producer) {
  if (const std::optional<Activation> activation = activation_of(node)) {
    if (!is_linear(terms)) return false;
    terms.activation = *activation;
    return true;
  }
  if (node.inputs().size() != 2) return false;
  const Value result = node.input(position);
  const Value other = node.input(1 - position);
  const bool keeps_columns =
      result.rank() > 0 && result.graph().same(result.dim(-1), producer.dim(-1));
  const Value columns = keeps_columns ? as_columns(other, producer.dim(-1)) : Value();
  switch (node.as<Elementwise>()->function) {
    case ScalarFunction::kAdd:
      return (columns && add_columns(terms, columns)) ||
             add_residual(terms, other, result, producer);
    case ScalarFunction::kSubtract:
      return position == 0 && columns && columns.is_constant() && add_columns(terms, -columns);
    case ScalarFunction::kMultiply:
      return columns && multiply_columns(terms, columns);
    default:
      return false;
  }
}

}  // namespace

bool is_moderate(Value term) {
  if (!term.is_constant()) return false;
  return std::ranges::all_of(to_vector<float>(evaluate(term)),
                             [](float element) { return std::abs(element) < 1e12F; });
}

EpilogueTerms EpilogueTerms::of(const Node& node, size_t first, const Activation& activation) {
  return {node.input(first), node.input(first + 1), activation, node.input(first + 2),
          node.input(first + 3)};
}

void EpilogueTerms::write_to(Values& operands, size_t first) const {
  operands.resize(std::max(operands.size(), first + kOperandCount));
  for (const Value term : {bias, residual, scale, shift}) operands[first++] = term;
}

std::optional<Activation> activation_of(const Node& node) {
  const Elementwise* op = node.as<Elementwise>();
  return op != nullptr ? activation_of(*op) : std::nullopt;
}

Value activate(Value x, const Activation& activation) {
  if (activation.kind == Activation::Kind::kNone) return x;
  return unary(function_of(activation.kind), x, activation.alpha, activation.beta);
}

std::string describe(const Activation& activation) {
  if (activation.kind == Activation::Kind::kNone) return {};
  return std::string(to_string(function_of(activation.kind)));
}

Value absorb_into_epilogue(const Node& node,
                           FunctionRef<std::optional<EpilogueTerms>(Value)> terms_of,
                           FunctionRef<Value(Value, const EpilogueTerms&)> rebuild) {
  if (node.as<Elementwise>() == nullptr) return {};
  const Value output = node.output();
  if (!is_float(output.dtype()) || output.dtype() == DType::kFloat64) return {};
  for (size_t position = 0; position < node.inputs().size(); ++position) {
    const Value result = node.input(position);
    const Value producer = result.from<Reshape>() != nullptr ? result.operand(0) : result;
    if (!result.has_one_use() || !producer.has_one_use() || producer.is_constant()) continue;
    std::optional<EpilogueTerms> terms = terms_of(producer);
    if (!terms || !node.graph().same(result.type().count(), output.type().count())) continue;
    if (!node.graph().same(result.shape(), DimSpan(output.shape()).last(result.rank()))) continue;
    if (extend(*terms, node, position, producer)) {
      return reshape(rebuild(producer, *terms), output.shape());
    }
  }
  return {};
}

}  // namespace azl::cpu
