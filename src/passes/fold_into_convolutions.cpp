#include "passes/fold_into_convolutions.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "ops/convolution.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/pad.h"
#include "passes/rewrite.h"

namespace azl {
namespace {

bool is_padding_amount(const Dim& amount) {
  return amount.is_static() && amount.value() >= 0 && amount.value() <= kMostWindowStep;
}

// Looks through a transpose, as the padding of a network's input comes before it.
Value fold_padding(const Node& node) {
  const auto* op = node.as<Conv>();
  if (op == nullptr || op->window.count != Window::Count::kFitting) return {};
  const auto* moved = node.input(0).from<Transpose>();
  const Value padded = moved != nullptr ? node.input(0).operand(0) : node.input(0);
  const auto* padding = padded.from<Pad>();
  if (padding == nullptr || padding->mode != PadMode::kConstant || padded.operand(1)) return {};
  Conv folded = *op;
  for (int axis = 0; axis < padded.rank(); ++axis) {
    const int64_t source = moved != nullptr ? moved->permutation[axis] : axis;
    const Dim& before = padding->before[source];
    const Dim& after = padding->after[source];
    if (before.is(0) && after.is(0)) continue;
    const bool is_spatial = axis > 0 && axis + 1 < padded.rank();
    if (!is_spatial || !is_padding_amount(before) || !is_padding_amount(after)) return {};
    WindowAxis& window = folded.window.axes[axis - 1];
    window.before = window.before + before;
    window.after = window.after + after;
  }
  const Value x =
      moved != nullptr ? transpose(padded.operand(0), moved->permutation) : padded.operand(0);
  return emit(std::move(folded), {x, node.input(1)});
}

// A constant with one element, or one for each channel of `y`, as a vector over the channels. It is
// null unless the elements are of a size that regrouping cannot push out of the range of float32.
Value as_channel_constant(Value term, Value y) {
  if (!term.is_constant() || term.rank() > y.rank() || !y.dim(-1).is_static()) return {};
  const Dim count = term.type().count();
  if (!count.is(1) && !(count == y.dim(-1) && term.rank() > 0 && count == term.dim(-1))) return {};
  const auto is_moderate = [](double element) { return std::abs(element) < 1e12; };
  if (!std::ranges::all_of(to_vector<double>(evaluate(term)), is_moderate)) return {};
  return broadcast_to(reshape(term, {count}), {y.dim(-1)});
}

// A convolution with constant weights, plus perhaps a constant bias, that nothing else uses.
struct BiasedConvolution {
  Value product;
  Value bias;
};

bool is_foldable(Value y) {
  // Rounding the folded weights to 16 bits would cost accuracy.
  const bool is_wide = y.dtype() == DType::kFloat32 || y.dtype() == DType::kFloat64;
  return (y.from<Conv>() || y.from<ConvTranspose>()) && is_wide && y.has_one_use() &&
         y.operand(1).is_constant();
}

std::optional<BiasedConvolution> match_convolution(Value y) {
  if (is_foldable(y)) return BiasedConvolution{y, {}};
  if (!is_from(y, ScalarFunction::kAdd) || !y.has_one_use()) return std::nullopt;
  for (const size_t side : {0, 1}) {
    const Value product = y.operand(side);
    if (!is_foldable(product)) continue;
    if (const Value bias = as_channel_constant(y.operand(1 - side), product))
      return {{product, bias}};
  }
  return std::nullopt;
}

Value scale_weights(const Node& convolution, Value factors) {
  const Value weights = convolution.input(1);
  const Dim taps = product(spatial_sizes_channels_first(weights));
  if (const auto* op = convolution.as<ConvTranspose>()) {
    const Shape grouped = {op->groups, floor_div(weights.dim(0), op->groups), weights.dim(1), taps};
    const Value scaled =
        reshape(weights, grouped) * reshape(factors, {op->groups, 1, weights.dim(1), 1});
    return reshape(scaled, weights.shape());
  }
  const Value rows = reshape(weights, {weights.dim(0), weights.dim(1) * taps});
  return reshape(rows * reshape(factors, {weights.dim(0), 1}), weights.shape());
}

Value multiplied(const BiasedConvolution& match, Value factors) {
  const Node& node = match.product.node();
  const Value y = node.graph().add(node.op_ref(), {node.input(0), scale_weights(node, factors)})[0];
  return match.bias ? y + match.bias * factors : y;
}

Value shifted(const BiasedConvolution& match, Value terms) {
  return match.product + (match.bias ? match.bias + terms : terms);
}

Value fold_affine(const Node& node, size_t side) {
  using enum ScalarFunction;
  const ScalarFunction function = node.as<Elementwise>()->function;
  const bool is_affine = function == kAdd || function == kMultiply ||
                         (side == 0 && (function == kSubtract || function == kDivide));
  if (!is_affine || !node.input(1 - side).is_constant()) return {};
  const std::optional<BiasedConvolution> match = match_convolution(node.input(side));
  if (!match || (function == kAdd && !match->bias)) return {};
  Value operand = node.input(1 - side);
  if (function == kDivide) operand = unary(kReciprocal, operand);
  if (function == kSubtract) operand = -operand;
  const Value channels = as_channel_constant(operand, match->product);
  if (!channels) return {};
  return function == kAdd || function == kSubtract ? shifted(*match, channels)
                                                   : multiplied(*match, channels);
}

}  // namespace

Graph fold_into_convolutions(const Graph& graph) {
  return rewrite(graph, [](const Node& node) {
    if (node.as<Elementwise>() == nullptr) return replace_with(fold_padding(node));
    const Value folded = fold_affine(node, 0);
    return replace_with(folded ? folded : fold_affine(node, 1));
  });
}

}  // namespace azl
