#include "cpu/passes/fuse_epilogues.h"

#include "cpu/fused_matmul.h"
#include "ir/remarks.h"
#include "kernels/gemm.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "passes/rewrite.h"

namespace azl::cpu {
namespace {

// A constant in the form that is cheapest to hold: one matrix, and not widened to float32.
Value compact_weights(Value right) {
  if (!right.is_constant()) return right;
  if (right.from<Cast>() != nullptr && right.dtype() == DType::kFloat32 &&
      kernels::PackedMatrix::can_hold(right.operand(0).dtype())) {
    const Value narrow = compact_weights(right.operand(0));
    return is_packable(narrow) ? narrow : right;
  }
  const Shape matrix = {right.dim(-2), right.dim(-1)};
  return product(DimSpan(right.shape()).first(right.rank() - 2)).is(1) ? reshape(right, matrix)
                                                                       : right;
}

Value fuse(const Node& node) {
  if (node.as<MatMul>() == nullptr) return absorb_into<FusedMatMul>(node);
  if (node.output().dtype() != DType::kFloat32) return {};
  const Value product = fused_matmul(node.input(0), {compact_weights(node.input(1))}, {});
  return reshape(product, node.output().shape());
}

// Called for what no epilogue took.
void explain(const Node& node) {
  const bool is_sum = node.types().size() == 1 && is_from(node.output(), ScalarFunction::kAdd);
  if (!is_sum && !activation_of(node)) return;
  for (const Value input : node.inputs()) {
    const auto* product = input.from<FusedMatMul>();
    if (product == nullptr || input.is_constant()) continue;
    if (!input.has_one_use()) {
      // A residual has other users as a matter of course.
      if (!is_sum) remark(node, "not in the product's epilogue: something else uses the product");
    } else if (product->activation.kind != kernels::Activation::Kind::kNone) {
      remark(node, "not in the product's epilogue: that ends with an activation");
    } else if (is_sum) {
      remark(node,
             "not in the product's epilogue: that has room for one bias along the last axis "
             "and one residual of the same shape");
    }
  }
}

}  // namespace

Graph fuse_epilogues(const Graph& graph) {
  return rewrite(graph, [](const Node& node) {
    const Value fused = fuse(node);
    if (!fused) explain(node);
    return replace_with(fused);
  });
}

}  // namespace azl::cpu
