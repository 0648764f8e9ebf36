#include "cpu/passes/fuse_quantized.h"

#include <algorithm>

#include "cpu/epilogue.h"
#include "cpu/fused_quantized.h"
#include "cpu/passes/merge_block_matmuls.h"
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

Value absorb_requantization(Value floats, Requantization how) {
  std::optional<OpenProduct> product = OpenProduct::of(floats, floats.dtype() == DType::kFloat32);
  if (!product) return {};
  const EpilogueTerms terms = EpilogueTerms::of(floats.node(), Fused::kEpilogueOperands, {});
  if (!terms.scale && take_over_clamp(how, product->op.activation)) product->op.activation = {};
  product->op.requantization = how;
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

Value absorb_quantize(const Node& node) {
  const std::optional<ByteCoding> coding = constant_coding(node);
  if (!coding) return {};
  const Value fused = absorb_requantization(node.input(0), {*coding});
  return fused ? fused : absorb_quantized_sum(node.input(0), {*coding});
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
