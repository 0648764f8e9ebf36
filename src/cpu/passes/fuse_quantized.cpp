#include "cpu/passes/fuse_quantized.h"

#include <algorithm>
#include <cmath>

#include "cpu/epilogue.h"
#include "cpu/fused_quantized.h"
#include "cpu/passes/merge_block_matmuls.h"
#include "ir/remarks.h"
#include "kernels/convolution.h"
#include "ops/movement.h"
#include "ops/quantize.h"
#include "passes/match.h"
#include "passes/recognize_quantized.h"
#include "passes/rewrite.h"

namespace azl::cpu {
namespace {

using Fused = FusedIntegerProduct;
using kernels::Activation;
using kernels::ByteCoding;
using kernels::Requantization;

// A fused product that only one node uses, and what it would take to make it again.
struct OpenProduct {
  Fused op;
  Values operands;

  static std::optional<OpenProduct> of(Value value, bool is_right_stage) {
    const Fused* op = value.from<Fused>();
    if (op == nullptr || !is_right_stage || !value.has_one_use()) return std::nullopt;
    Values operands = value.node().inputs();
    operands.resize(Fused::kAddend + 1);
    return OpenProduct{*op, std::move(operands)};
  }

  Value rebuilt() const { return emit(op, operands); }
};

// `term` with an element for each column of `result`, or null if it varies along another axis.
Value as_columns(Value term, Value result) {
  const Dim count = term.type().count();
  const bool is_row =
      term.rank() > 0 && term.dim(-1) == count && term.graph().same(count, result.dim(-1));
  if (term.rank() > result.rank() || !(is_row || count.is(1))) return {};
  return broadcast_to(reshape(term, {count}), {result.dim(-1)});
}

// Absorbs the addition of int32 offsets, or the multiplication of the sums' cast.
Value absorb_columns(Value value) {
  const bool is_sum = is_from(value, ScalarFunction::kAdd);
  if (!is_sum && !is_from(value, ScalarFunction::kMultiply)) return {};
  if (value.dtype() != (is_sum ? DType::kInt32 : DType::kFloat32)) return {};
  const size_t position = is_sum ? Fused::kOffsets : Fused::kMultipliers;
  for (const auto& [operand, term] : both_orders(value)) {
    if (!is_sum && (operand.from<Cast>() == nullptr || !operand.has_one_use())) continue;
    const Value sums = is_sum ? operand : operand.operand(0);
    std::optional<OpenProduct> product = OpenProduct::of(sums, sums.dtype() == DType::kInt32);
    if (!product || product->operands[position]) continue;
    product->operands[position] = as_columns(term, sums);
    if (product->operands[position]) return product->rebuilt();
  }
  return {};
}

// Of a Quantize or Dequantize node.
std::optional<ByteCoding> constant_coding(const Node& node) {
  const Value zero = node.input(2);
  if (!is_byte_integer(zero.dtype()) || zero.rank() > 0 || !zero.is_constant() ||
      !is_ordinary_scale(node.input(1))) {
    return std::nullopt;
  }
  return ByteCoding{static_cast<float>(*scalar_value(node.input(1))),
                    static_cast<int32_t>(*scalar_value(zero)), zero.dtype() == DType::kInt8};
}

// Lets `how` do the work of an activation, if that is a clamp.
bool take_over_clamp(Requantization& how, const Activation& activation) {
  if (activation.kind != Activation::Kind::kClamp || activation.alpha > activation.beta) {
    return false;
  }
  how.low = activation.alpha;
  how.high = activation.beta;
  return true;
}

// Divides the constant terms of a linear epilogue by the scale, which spares dividing each result.
void count_in_steps(OpenProduct& product, const EpilogueTerms& terms) {
  Value& multipliers = product.operands[Fused::kMultipliers];
  if (terms.residual || terms.scale || product.op.activation != Activation()) return;
  if (!is_moderate(multipliers) || (terms.bias && !is_moderate(terms.bias))) return;
  const double scale = product.op.requantization->to.scale;
  multipliers = multipliers / scale;
  if (terms.bias) product.operands[Fused::kEpilogueOperands] = terms.bias / scale;
  product.op.is_in_steps = true;
}

Value absorb_requantization(Value floats, Requantization how) {
  std::optional<OpenProduct> product = OpenProduct::of(floats, floats.dtype() == DType::kFloat32);
  if (!product) return {};
  const EpilogueTerms terms = EpilogueTerms::of(floats.node(), Fused::kEpilogueOperands, {});
  if (!terms.scale && take_over_clamp(how, product->op.activation)) product->op.activation = {};
  product->op.requantization = how;
  count_in_steps(*product, terms);
  return product->rebuilt();
}

// The sum of a product's codes and some others, as in a residual block.
Value absorb_quantized_sum(Value sum, Requantization how) {
  const std::optional<Activation> activation = activation_of(sum.node());
  if (activation && sum.has_one_use() && take_over_clamp(how, *activation)) sum = sum.operand(0);
  if (!is_from(sum, ScalarFunction::kAdd) || !sum.has_one_use()) return {};
  for (const auto& [own, other] : both_orders(sum)) {
    if (!own.from<Dequantize>() || !other.from<Dequantize>() || !own.has_one_use()) continue;
    const Value codes = own.operand(0);
    std::optional<OpenProduct> product = OpenProduct::of(codes, is_byte_integer(codes.dtype()));
    const std::optional<ByteCoding> addend_coding = constant_coding(other.node());
    if (!product || !addend_coding || product->operands[Fused::kAddend]) continue;
    if (constant_coding(own.node()) != product->op.requantization->to) continue;
    if (!sum.graph().same(own.shape(), other.shape())) continue;
    product->operands[Fused::kAddend] = other.operand(0);
    product->op.addend_coding = *addend_coding;
    product->op.sum_requantization = how;
    return product->rebuilt();
  }
  return {};
}

// If `value` is `function` of something and a constant for each column, and has no other use, steps
// back to that something and returns the constant.
Value take_columns(Value& value, ScalarFunction function) {
  if (!is_from(value, function) || !value.has_one_use()) return {};
  for (const auto& [operand, term] : both_orders(value)) {
    if (!has_shape_of(operand, value) || !is_moderate(term)) continue;
    const Value columns = as_columns(term, operand);
    if (!columns) continue;
    value = operand;
    return cast(columns, DType::kFloat32);
  }
  return {};
}

// Whether every sum of a depthwise convolution, with its bias, is an integer that float32 holds.
bool has_exact_sums(Value weights, Value bias, const ByteCoding& from) {
  constexpr float kHalfOfExact = 0x1p23F;
  const auto taps = static_cast<float>(product(DimSpan(weights.shape()).subspan(1)).value());
  const auto are_integers_under = [](Value values, float limit) {
    return std::ranges::all_of(to_vector<float>(evaluate(values)), [&](float value) {
      return std::abs(value) < limit && value == std::trunc(value);
    });
  };
  return from.scale == 1 && are_integers_under(weights, kHalfOfExact / 255 / taps) &&
         (!bias || are_integers_under(bias, kHalfOfExact));
}

// A network's input is dequantised before it becomes channels-last.
Value before_transpose(Value x) {
  return x.from<Transpose>() != nullptr ? x.operand(0) : x;
}

bool is_depthwise_on_codes(Value sums) {
  const Conv* op = sums.from<Conv>();
  if (op == nullptr || op->window.rank() > kernels::kConvAxes) return false;
  const Value weights = sums.operand(1);
  return before_transpose(sums.operand(0)).from<Dequantize>() != nullptr && weights.is_constant() &&
         weights.dim(0).is(op->groups) && weights.dim(1).is(1) && !weights.type().count().is(0) &&
         op->groups >= kernels::DepthwiseCodes::kFewestChannels;
}

// Matches `clamp((sums + bias) * factor)`. QLinearConv adds its bias in int32, between two casts.
Value absorb_into_depthwise(Value floats, Requantization how) {
  const std::optional<Activation> activation = activation_of(floats.node());
  if (activation && floats.has_one_use() && take_over_clamp(how, *activation)) {
    floats = floats.operand(0);
  }
  Value factor = take_columns(floats, ScalarFunction::kMultiply);
  const bool is_integer = floats.from<Cast>() && floats.operand(0).dtype() == DType::kInt32;
  Value sums = is_integer ? floats.operand(0) : floats;
  Value bias = take_columns(sums, ScalarFunction::kAdd);
  if (is_integer && sums.from<Cast>()) sums = sums.operand(0);
  if (!is_depthwise_on_codes(sums)) return {};
  const Value image = before_transpose(sums.operand(0));
  const Value weights = sums.operand(1);
  const std::optional<ByteCoding> from = constant_coding(image.node());
  if (!from || !sums.has_one_use() || !is_moderate(weights) ||
      (is_integer && !has_exact_sums(weights, bias, *from))) {
    remark(sums.node(),
           "runs in float32: it has other users, or its scales are not plain constants");
    return {};
  }
  const auto filled = [&](double value) {
    return full(sums.graph(), {weights.dim(0)}, value, DType::kFloat32);
  };
  bias = bias ? bias / from->scale : filled(0);
  factor = (factor ? factor : filled(1)) * (double{from->scale} / how.to.scale);
  if (!is_moderate(factor)) return {};
  const auto* moved = sums.operand(0).from<Transpose>();
  const Value codes =
      moved != nullptr ? transpose(image.operand(0), moved->permutation) : image.operand(0);
  return emit(QuantizedDepthwise{*sums.from<Conv>(), *from, how}, {codes, weights, bias, factor});
}

Value absorb_quantize(const Node& node) {
  const std::optional<ByteCoding> coding = constant_coding(node);
  if (!coding) return {};
  for (const auto absorb : {absorb_requantization, absorb_quantized_sum, absorb_into_depthwise}) {
    if (const Value fused = absorb(node.input(0), {*coding})) return fused;
  }
  return {};
}

Value fuse(const Node& node) {
  if (is_fast_integer_product(node)) return emit(Fused::of(node), node.inputs());
  if (is_fast_block_product(node)) return emit(FusedBlockMatMul::of(node), node.inputs());
  if (node.as<Quantize>() != nullptr) return absorb_quantize(node);
  if (node.as<Elementwise>() == nullptr) return {};
  if (const Value fused = absorb_columns(node.output())) return fused;
  if (const Value fused = absorb_into<Fused>(node)) return fused;
  return absorb_into<FusedBlockMatMul>(node);
}

}  // namespace

Graph fuse_quantized(const Graph& graph) {
  return rewrite(merge_block_matmuls(graph),
                 [](const Node& node) { return replace_with(fuse(node)); });
}

}  // namespace azl::cpu
