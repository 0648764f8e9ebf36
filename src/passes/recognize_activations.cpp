// Exporters order and group the factors of these formulas in many ways. So rather than match trees,
// the rules read arithmetic with scalar constants as polynomials, and compare their coefficients.
#include "passes/recognize_activations.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "ir/remarks.h"
#include "passes/match.h"
#include "passes/rewrite.h"

namespace azl {
namespace {

using enum ScalarFunction;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int kMostDepth = 6;

// The relative error that a few constants rounded to the type may bring.
double tolerance_for(DType dtype) {
  if (dtype == DType::kFloat64) return 1e-15;
  if (dtype == DType::kFloat16) return 1e-3;
  return dtype == DType::kBfloat16 ? 8e-3 : 3e-7;
}

bool is_near(double value, double wanted, DType dtype) {
  return std::abs(value - wanted) <= tolerance_for(dtype) * std::abs(wanted);
}

// Whether a constant can be applied earlier or later with no new overflow or underflow to speak of.
bool is_moderate(double constant) {
  return std::abs(constant) >= 1e-2 && std::abs(constant) <= 1e2;
}

std::optional<double> moderate_constant(Value value) {
  const std::optional<double> number = scalar_value(value);
  return number && is_moderate(*number) ? number : std::nullopt;
}

// With a factor of 1 where the value is no product or quotient with a constant.
ConstantMatch peel_factor(Value value) {
  std::optional<ConstantMatch> match = match_constant(value, kDivide);
  if (match && is_moderate(match->constant)) return {match->operand, 1 / match->constant};
  match = match_constant(value, kMultiply);
  return match && is_moderate(match->constant) ? *match : ConstantMatch{value, 1};
}

ConstantMatch peel_term(Value value) {
  const std::optional<ConstantMatch> match = match_constant(value, kAdd);
  return match && is_moderate(match->constant) ? *match : ConstantMatch{value, 0};
}

// Coefficients from the constant term up.
using Cubic = std::array<double, 4>;

// Declines where terms of one degree meet, since they might cancel.
std::optional<Cubic> add_term(Cubic sum, size_t degree, double coefficient) {
  if (coefficient == 0) return sum;
  if (degree >= sum.size() || sum[degree] != 0) return {};
  sum[degree] = coefficient;
  return sum;
}

std::optional<Cubic> combine(ScalarFunction function, const Cubic& a, const Cubic& b) {
  std::optional<Cubic> result = function == kAdd ? a : Cubic{};
  for (size_t j = 0; j < b.size() && result; ++j) {
    if (function == kAdd) {
      result = add_term(*result, j, b[j]);
      continue;
    }
    for (size_t i = 0; i < a.size() && result; ++i) result = add_term(*result, i + j, a[i] * b[j]);
  }
  return result;
}

std::optional<Cubic> as_cubic(Value value, Value x, int depth = 0) {
  if (value == x) return Cubic{0, 1};
  if (const auto number = moderate_constant(value)) return Cubic{*number};
  const auto* op = value.from<Elementwise>();
  if (op == nullptr || depth == kMostDepth) return {};
  if (op->function == kPow && value.operand(0) == x && scalar_value(value.operand(1)) == 3) {
    return Cubic{0, 0, 0, 1};
  }
  std::optional<Cubic> right;
  if (op->function == kAdd || op->function == kMultiply) {
    right = as_cubic(value.operand(1), x, depth + 1);
  } else if (op->function == kDivide) {
    if (const auto divisor = moderate_constant(value.operand(1))) right = Cubic{1 / *divisor};
  }
  const std::optional<Cubic> left = right ? as_cubic(value.operand(0), x, depth + 1) : std::nullopt;
  if (!left) return {};
  return combine(op->function == kAdd ? kAdd : kMultiply, *left, *right);
}

bool is_near(const Cubic& cubic, const Cubic& wanted, DType dtype) {
  return std::equal(cubic.begin(), cubic.end(), wanted.begin(),
                    [dtype](double a, double b) { return is_near(a, b, dtype); });
}

// scale * function(argument) + offset
struct Gate {
  const Elementwise* function;
  Value argument;
  double scale;
  double offset;
};

// Reads factor * (a * (b * function(argument) + c)). Declines where the function is needed anyway.
std::optional<Gate> as_gate(Value value, double factor) {
  const ConstantMatch outer = peel_factor(value);
  const ConstantMatch sum = peel_term(outer.operand);
  const ConstantMatch inner = peel_factor(sum.operand);
  const auto* op = inner.operand.from<Elementwise>();
  if (op == nullptr || arity(op->function) != 1 || !inner.operand.has_one_use()) return {};
  factor *= outer.constant;
  return {{op, inner.operand.operand(0), factor * inner.constant, factor * sum.constant}};
}

// Whether the gate is a clamp to [0, 1] of its scaled argument.
bool is_unit_clamp(const Gate& gate, DType dtype) {
  const Elementwise& op = *gate.function;
  return op.function == kClamp && op.alpha == 0 && gate.offset == 0 && gate.scale > 0 &&
         is_near(gate.scale * op.beta, 1, dtype);
}

// Hard sigmoid rounds alpha * x + beta differently, which matters little only while beta is small.
Value hard_unit(ScalarFunction function, Value x, double alpha, double beta) {
  return std::abs(beta) <= 1 ? unary(function, x, alpha, beta) : Value();
}

// x * gate as one row.
Value recognize_gated(Value x, const Gate& gate) {
  const std::optional<Cubic> argument = as_cubic(gate.argument, x);
  if (!argument) return {};
  const DType dtype = x.dtype();
  const auto is = [&](ScalarFunction function, double scale, double offset, const Cubic& wanted) {
    return gate.function->function == function && is_near(gate.scale, scale, dtype) &&
           is_near(gate.offset, offset, dtype) && is_near(*argument, wanted, dtype);
  };
  constexpr double kTanhScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  if (is(kErf, 0.5, 0.5, {0, 1 / std::numbers::sqrt2})) return unary(kGelu, x);
  if (is(kTanh, 0.5, 0.5, {0, kTanhScale, 0, kTanhScale * 0.044715})) return unary(kGeluTanh, x);
  if (is(kSigmoid, 1, 0, {0, 1})) return unary(kSilu, x);
  if (is(kHardSigmoid, 1, 0, {0, 1})) {
    return unary(kHardSwish, x, gate.function->alpha, gate.function->beta);
  }
  const auto [offset, slope, square, cube] = *argument;
  if (!is_unit_clamp(gate, dtype) || square != 0 || cube != 0) return {};
  return hard_unit(kHardSwish, x, gate.scale * slope, gate.scale * offset);
}

// The constant factor may stand outside the product, on the gate, or on x.
Value recognize_product(Value value) {
  const auto [product, factor] = peel_factor(value);
  if (!is_from(product, kMultiply)) return {};
  for (const auto& [linear, other] : both_orders(product)) {
    for (const ConstantMatch& x : {ConstantMatch{linear, 1}, peel_factor(linear)}) {
      const std::optional<Gate> gate = as_gate(other, factor * x.constant);
      if (!gate) break;
      if (const Value result = recognize_gated(x.operand, *gate)) return result;
    }
  }
  return {};
}

// A factor is left on a value with other users, which a hard swish may yet need to see as x.
Value recognize_hard_sigmoid(Value value) {
  const auto [clamped, scale] = peel_factor(value);
  if (!is_from(clamped, kClamp) || (clamped != value && !clamped.has_one_use())) return {};
  const Gate gate{clamped.from<Elementwise>(), clamped.operand(0), scale, 0};
  if (!is_unit_clamp(gate, value.dtype())) return {};
  const ConstantMatch sum = peel_term(gate.argument);
  if (sum.constant == 0) return {};
  const ConstantMatch x =
      sum.operand.has_one_use() ? peel_factor(sum.operand) : ConstantMatch{sum.operand, 1};
  return hard_unit(kHardSigmoid, x.operand, scale * x.constant, scale * sum.constant);
}

// A clamp of a clamp is one clamp.
Value clamp_once(Value x, double low, double high) {
  if (!is_from(x, kClamp)) return unary(kClamp, x, low, high);
  const Elementwise& inner = *x.from<Elementwise>();
  const auto outer = [=](double bound) { return std::min(std::max(bound, low), high); };
  return unary(kClamp, x.operand(0), outer(std::min(inner.alpha, inner.beta)), outer(inner.beta));
}

Value recognize_clamp(const Elementwise& op, Value value) {
  if (op.function == kClamp && is_from(value.operand(0), kClamp)) {
    return clamp_once(value.operand(0), op.alpha, op.beta);
  }
  if (op.function != kMinimum && op.function != kMaximum) return {};
  const std::optional<ConstantMatch> bound = match_constant(value, op.function);
  if (!bound || std::isnan(bound->constant)) return {};
  if (op.function == kMinimum) return clamp_once(bound->operand, -kInfinity, bound->constant);
  return clamp_once(bound->operand, bound->constant, kInfinity);
}

Value recognize(const Node& node) {
  const auto* op = node.as<Elementwise>();
  if (op == nullptr) return {};
  const Value value = node.output();
  if (!is_float(value.dtype()) || bit_width(value.dtype()) < 16) return {};
  Value result = recognize_product(value);
  if (!result) result = recognize_clamp(*op, value);
  if (const Value unit = recognize_hard_sigmoid(result ? result : value)) result = unit;
  // A scalar operand may have added axes.
  return result && has_shape_of(result, value) ? result : Value();
}

// An erf or a tanh with 1 added is nearly always a part of GELU.
void explain_unfused_gelu(const Node& node) {
  if (node.as<Elementwise>() == nullptr) return;
  const Value gate = operand_with(node.output(), kAdd, 1);
  if (!is_from(gate, kErf) && !is_from(gate, kTanh)) return;
  remark(gate.node(), "not fused into GELU: {}",
         gate.has_one_use() ? "the terms or constants around it are not those of GELU"
                            : "something else uses it");
}

}  // namespace

Graph recognize_activations(const Graph& graph) {
  Graph result = rewrite(graph, [](const Node& node) { return replace_with(recognize(node)); });
  for (const Node* node : result.nodes()) explain_unfused_gelu(*node);
  return result;
}

}  // namespace azl
