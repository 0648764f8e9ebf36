#include "cpu/passes/fuse_epilogues.h"

#include "cpu/fused_matmul.h"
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
  if (!kernels::PackedMatrix::can_hold(node.output().dtype())) return {};
  const Value product = fused_matmul(node.input(0), {compact_weights(node.input(1))}, {});
  return reshape(product, node.output().shape());
}

// The casts of a narrow product stand apart, so that they join the elementwise work around it.
Value widen(const Node& node) {
  const FusedMatMul* op = node.as<FusedMatMul>();
  if (op == nullptr || node.output().dtype() == DType::kFloat32) return {};
  Values operands = node.inputs();
  operands[0] = cast(operands[0], DType::kFloat32);
  Value& right = operands[FusedMatMul::kRight];
  if (!is_packable(right)) right = cast(right, DType::kFloat32);
  return cast(emit(*op, std::move(operands)), node.output().dtype());
}

}  // namespace

Graph fuse_epilogues(const Graph& graph) {
  const Graph fused = rewrite(graph, [](const Node& node) { return replace_with(fuse(node)); });
  return rewrite(fused, [](const Node& node) { return replace_with(widen(node)); });
}

}  // namespace azl::cpu
