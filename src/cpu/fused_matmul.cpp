#include "cpu/fused_matmul.h"

#include "kernels/gemm.h"
#include "ops/matmul.h"

namespace azl::cpu {

Types FusedMatMul::infer(Graph& graph, ValueSpan inputs) const {
  Shape shape = matmul_shape(graph, inputs[0], inputs[kRight]);
  for (const Value more : inputs.subspan(kRight + 1)) shape.back() = shape.back() + more.dim(-1);
  return {{inputs[0].dtype(), shape}};
}

Value fused_matmul(Value left, const Values& rights, const EpilogueTerms& terms) {
  Values operands = {left};
  terms.write_to(operands, FusedMatMul::kEpilogueOperands);
  operands.insert(operands.end(), rights.begin(), rights.end());
  return emit(FusedMatMul{terms.activation}, std::move(operands));
}

bool is_packable(Value right) {
  return right.is_constant() && right.rank() == 2 && !right.dim(1).is(1) &&
         kernels::PackedMatrix::can_hold(right.dtype());
}

}  // namespace azl::cpu
