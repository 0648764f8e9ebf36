// Folds the addition in front of a norm into the norm's first pass over each row.
#pragma once

#include "ir/graph.h"
#include "ops/norm.h"

namespace azl::cpu {

// Operands: x, the gain, the bias, and a residual of the type of x. Outputs: the norm of
// x + residual, and if `keeps_sum` that sum.
struct ResidualNorm {
  static constexpr std::string_view kName = "residual_norm";

  Norm norm;
  bool keeps_sum = false;

  Types infer(Graph& graph, ValueSpan inputs) const;
  std::string describe() const { return norm.describe(); }
  bool operator==(const ResidualNorm&) const = default;
};

Graph fuse_residual_norms(const Graph& graph);

}  // namespace azl::cpu
