// Matrix products.
#pragma once

#include "ir/graph.h"

namespace azl {

// [..., M, K] by [..., K, N]. Both have at least two axes; the leading ones broadcast.
struct MatMul {
  static constexpr std::string_view kName = "matmul";

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const MatMul&) const = default;
};

Value matmul(Value a, Value b);

}  // namespace azl
