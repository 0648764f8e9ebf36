#include "cpu/passes/join_convolutions.h"

#include <algorithm>

#include "cpu/epilogue.h"
#include "cpu/fused_conv.h"
#include "ir/remarks.h"
#include "ops/movement.h"
#include "passes/match.h"
#include "passes/rewrite.h"

namespace azl::cpu {
namespace {

constexpr size_t kMostParts = 64;

// Each band of a chain reads all the weights, so they must stay in the cache beside it.
constexpr int64_t kMostChainedWeights = 48 << 10;
constexpr int64_t kMostFirstLayerInputs = 4;

constexpr size_t kConvOperands = 1 + ConvChain::kOperandsPerStage;

// A float32 convolution with constant weights.
bool is_plain(Value y) {
  const auto* op = y.from<FusedConv>();
  return op != nullptr && !op->transposed && y.dtype() == DType::kFloat32 &&
         y.operand(1).is_constant() && !y.operand(1).type().count().is(0);
}

bool is_pointwise(const FusedConv& op) {
  return op.groups == 1 && std::ranges::all_of(op.window.axes, [](const WindowAxis& axis) {
           return axis.size.is(1) && axis.stride == 1 && axis.before.is(0) && axis.after.is(0);
         });
}

Values all_operands(Value y) {
  Values operands = y.node().inputs();
  operands.resize(std::max(operands.size(), kConvOperands));
  return operands;
}

// `term` as [images or 1, channels], or null if it is not constant over each plane of `x`.
Value as_channel_rows(Value term, Value x) {
  if (term.rank() == 0 || !x.graph().same(term.dim(-1), x.dim(-1))) return {};
  const bool has_images = term.rank() == x.rank();
  for (int axis = has_images ? 1 : 0; axis + 1 < term.rank(); ++axis) {
    if (!term.dim(axis).is(1)) return {};
  }
  return reshape(term, {has_images ? term.dim(0) : Dim(1), term.dim(-1)});
}

// If `x` is `function` of an image and a term for each channel, and has no other use, steps back to
// the image and returns the term. Only a factor may differ among the images of a batch.
Value take_term(Value& x, ScalarFunction function) {
  if (!is_from(x, function) || !x.has_one_use()) return {};
  for (const auto& [image, term] : both_orders(x)) {
    if (function == ScalarFunction::kSubtract && image != x.operand(0)) continue;
    const Value rows = has_shape_of(image, x) ? as_channel_rows(term, x) : Value();
    if (!rows || (function != ScalarFunction::kMultiply && !rows.dim(0).is(1))) continue;
    x = image;
    return rows;
  }
  return {};
}

bool joins_channels(Value x) {
  const auto* op = x.from<Concat>();
  return op != nullptr && op->axis == x.rank() - 1 && !x.is_constant();
}

// Looks through concatenations of concatenations.
Values channel_parts(Value x) {
  Values parts = {x};
  for (size_t i = 0, opened = 0; i < parts.size() && opened < kMostParts;) {
    const Values& inner = parts[i].node().inputs();
    if (!joins_channels(parts[i]) || parts.size() + inner.size() > kMostParts) {
      ++i;
      continue;
    }
    parts.insert(parts.erase(parts.begin() + static_cast<int64_t>(i)), inner.begin(), inner.end());
    ++opened;
  }
  return parts;
}

// Squeeze-and-excite gates, batch norms in front, and the concatenations of dense blocks.
Value stage_input(Value y) {
  StagedConv op{*y.from<FusedConv>()};
  Value x = y.operand(0);
  if (!is_pointwise(op.conv) || x.is_constant()) return {};
  if (const auto activation = activation_of(x.node()); activation && x.has_one_use()) {
    op.input_activation = *activation;
    x = x.operand(0);
  }
  const Value shift = take_term(x, ScalarFunction::kAdd);
  const Value scale = take_term(x, ScalarFunction::kMultiply);
  const Value centre = take_term(x, ScalarFunction::kSubtract);
  if (x == y.operand(0) && !(joins_channels(x) && x.has_one_use())) {
    if (joins_channels(x)) remark(y.node(), "its input is concatenated in memory, for other users");
    return {};
  }
  const Values parts = channel_parts(x);
  const auto is_transposed = [](Value part) { return part.from<Transpose>() != nullptr; };
  if (std::ranges::any_of(parts, is_transposed)) return {};
  Values operands = all_operands(y);
  operands[0] = parts[0];
  operands.insert(operands.end(), {centre, scale, shift});
  operands.insert(operands.end(), parts.begin() + 1, parts.end());
  return emit(std::move(op), std::move(operands));
}

bool is_chainable(Value y) {
  return is_plain(y) && y.operand(1).type().count().value() <= kMostChainedWeights;
}

// Chains are a grouped convolution with pointwise ones around it, or two pointwise ones with a wide
// image between them. A network's first layer may stand for the leading pointwise one.
bool may_follow(const FusedConv& op, Value x) {
  if (const auto* chain = x.from<ConvChain>()) {
    return chain->stages.back().conv.groups > 1 && is_pointwise(op);
  }
  if (!is_plain(x)) return false;
  const FusedConv& previous = *x.from<FusedConv>();
  const int64_t inputs = x.operand(1).dim(1).value();
  const bool widens = is_pointwise(previous) && x.operand(1).dim(0).value() > inputs;
  // These run in slices where the map is small, whatever the size of the weights.
  if (widens && x.dim(-1).is(op.groups)) return true;
  if (!is_chainable(x)) return false;
  if (op.groups > 1) {
    return is_pointwise(previous) || (previous.groups == 1 && inputs <= kMostFirstLayerInputs);
  }
  return is_pointwise(op) && (previous.groups > 1 || widens);
}

Value extend_chain(Value y) {
  constexpr size_t kResidualFromEnd = 3;
  const FusedConv& op = *y.from<FusedConv>();
  const Value x = y.operand(0);
  if (!is_chainable(y) || !may_follow(op, x)) return {};
  Values operands = all_operands(x);
  if (operands[operands.size() - kResidualFromEnd]) return {};
  if (!x.has_one_use()) {
    remark(y.node(), "not chained to the convolution before it, whose result has other users");
    return {};
  }
  ConvChain chain = x.from<ConvChain>() != nullptr ? *x.from<ConvChain>()
                                                   : ConvChain{{{*x.from<FusedConv>(), x.shape()}}};
  chain.stages.push_back({op, y.shape()});
  const Values own = all_operands(y);
  operands.insert(operands.end(), own.begin() + 1, own.end());
  return emit(std::move(chain), std::move(operands));
}

}  // namespace

Graph join_convolutions(const Graph& graph) {
  return rewrite(graph, [](const Node& node) -> Values {
    if (node.as<FusedConv>() == nullptr || !is_plain(node.output())) return {};
    const Value staged = stage_input(node.output());
    return replace_with(staged ? staged : extend_chain(node.output()));
  });
}

}  // namespace azl::cpu
