// The CPU's own form of a matrix product: with an epilogue, and perhaps several weights.
#pragma once

#include "cpu/epilogue.h"

namespace azl::cpu {

// Operands: the left matrices, the four of the epilogue, and the right matrices, all as in MatMul.
// A right operand that `is_packable` may be of a narrower type than the left, and may be followed
// by more of its type and depth, which stand beside it along the columns.
struct FusedMatMul {
  static constexpr std::string_view kName = "fused_matmul";
  static constexpr size_t kEpilogueOperands = 1;
  static constexpr size_t kRight = kEpilogueOperands + EpilogueTerms::kOperandCount;

  kernels::Activation activation;

  Types infer(Graph& graph, ValueSpan inputs) const;
  std::string describe() const { return cpu::describe(activation); }
  bool operator==(const FusedMatMul&) const = default;
};

Value fused_matmul(Value left, const Values& rights, const EpilogueTerms& terms);

// Whether a right operand is packed at load: one constant matrix of a type that panels hold.
// A single column is better read as it is, along the depth.
bool is_packable(Value right);

}  // namespace azl::cpu
