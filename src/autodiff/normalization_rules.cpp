// Softmax, norms, attention and rotary embedding.
#include "autodiff/rule.h"
#include "ops/backward.h"
#include "ops/batch_norm.h"
#include "ops/movement.h"
#include "ops/reduce.h"
#include "ops/rotary.h"
#include "ops/softmax.h"

namespace azl::autodiff {
namespace {

Values softmax_rule(const Backward& step) {
  const auto& op = step.op<Softmax>();
  const DType dtype = compute_type(step.output().dtype());
  const Value y = cast(step.output(), dtype);
  const Value g = cast(step.gradient(), dtype);
  if (op.log) return {g - exp(y) * reduce(Reduction::kSum, g, {op.axis})};
  // A row that is all masked has no weights. If they were replaced, it passes nothing on.
  const Value zero = scalar_like(g, 0);
  const Value is_unused = logical_and(unary(ScalarFunction::kIsNan, y), equal(g, zero));
  return {select(is_unused, zero, y * (g - reduce(Reduction::kSum, g * y, {op.axis})))};
}

Values norm_rule(const Backward& step) {
  return emit_all(NormGradient{step.op<Norm>(), !step.wants_only_before(1)},
                  {step.input(0), step.input(1), step.gradient()});
}

Values batch_norm_rule(const Backward& step) {
  using enum BatchNorm::Operand;
  const Value mean = step.input(kMean);
  const bool has_own_moments = mean.from<ChannelMoments>() != nullptr &&
                               mean.operand(0) == step.input(kData) &&
                               mean.node().outputs() == Values{mean, step.input(kVariance)};
  if (!has_own_moments) return through_decomposition(step);
  Values operands = step.node().inputs();
  operands.push_back(step.gradient());
  return emit_all(BatchNormGradient{step.op<BatchNorm>()}, std::move(operands));
}

Values attention_rule(const Backward& step) {
  const auto& op = step.op<Attention>();
  if (op.softcap > 0 || step.input(Attention::kSinks) ||
      !step.wants_only_before(Attention::kScale)) {
    return through_decomposition(step);
  }
  Values operands = step.node().inputs();
  operands.push_back(step.gradient());
  Values results = emit_all(AttentionGradient{op}, std::move(operands));
  for (Value& result : results) result = swap_axes(result, 1, 2);
  return results;
}

// The rotation back. The two sines of a pair need not be equal, and change places.
Values rotary_rule(const Backward& step) {
  if (!step.wants_only_before(1)) return through_decomposition(step);
  const auto& op = step.op<Rotary>();
  const Value sines = step.input(2);
  const Dim half = floor_div(sines.dim(-1), 2);
  const Value pairs = split_axis(sines, -1, op.interleaved ? Shape{half, 2} : Shape{2, half});
  const Value swapped = reshape(reverse(pairs, op.interleaved ? -1 : -2), sines.shape());
  return {emit(op, {step.gradient(), step.input(1), -swapped})};
}

}  // namespace

void add_normalization_rules(RuleTable& table) {
  table.insert(table.end(), {
                                {kOpId<Softmax>, softmax_rule},
                                {kOpId<Norm>, norm_rule},
                                {kOpId<BatchNorm>, batch_norm_rule},
                                {kOpId<Attention>, attention_rule},
                                {kOpId<Rotary>, rotary_rule},
                            });
}

}  // namespace azl::autodiff
