// Matrix products and determinants.
#pragma once

#include "ir/graph.h"

namespace azl {

// [..., M, K] by [..., K, N]. Both have at least two axes; the leading ones broadcast.
struct MatMul {
  static constexpr std::string_view kName = "matmul";

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const MatMul&) const = default;
};

// Operands: rows [M, K], weights [G, K, N], and int64 groups [M, S], each in [0, G). Element [m, s]
// of the result, which is [M, S, N], is row m times the weights of group [m, s].
struct GroupedMatMul {
  static constexpr std::string_view kName = "grouped_matmul";

  Types infer(Graph& graph, ValueSpan inputs) const;
  Values decompose(Graph& graph, ValueSpan inputs) const;
  bool operator==(const GroupedMatMul&) const = default;
};

// [..., N, N] to [...].
struct Determinant {
  static constexpr std::string_view kName = "determinant";

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const Determinant&) const = default;
};

Value matmul(Value a, Value b);

// MatMul's rule for shapes, with its checks, whatever the element types.
Shape matmul_shape(Graph& graph, Value a, Value b);

}  // namespace azl
