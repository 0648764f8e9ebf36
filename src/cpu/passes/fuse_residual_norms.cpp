#include "cpu/passes/fuse_residual_norms.h"

#include "ops/elementwise.h"
#include "passes/rewrite.h"

namespace azl::cpu {
namespace {

bool is_residual_sum(Value sum) {
  if (!is_from(sum, ScalarFunction::kAdd) || sum.dtype() != DType::kFloat32) return false;
  const Graph& graph = sum.graph();
  return !sum.is_constant() && graph.same(sum.operand(0).shape(), sum.shape()) &&
         graph.same(sum.operand(1).shape(), sum.shape());
}

}  // namespace

Types ResidualNorm::infer(Graph& /*graph*/, ValueSpan inputs) const {
  return Types(keeps_sum ? 2 : 1, inputs[0].type());
}

// The norm must be the first user of the sum, so that all the others can take it from the norm.
Graph fuse_residual_norms(const Graph& graph) {
  Rebuilder rebuilder(graph);
  std::vector<bool> is_used(graph.nodes().size());
  for (const Node* node : graph.nodes()) {
    rebuilder.copy(*node);
    const Value sum = node->input(0);
    if (node->as<Norm>() != nullptr && is_residual_sum(sum) && !is_used[sum.node().id()]) {
      const Values operands = {sum.operand(0), node->input(1), node->input(2), sum.operand(1)};
      const Values fused =
          emit_all(ResidualNorm{*node->as<Norm>(), !sum.has_one_use()}, rebuilder.mapped(operands));
      rebuilder.bind(node->output(), fused[0]);
      if (fused.size() > 1) rebuilder.bind(sum, fused[1]);
    }
    for (const Value input : node->inputs()) {
      if (input) is_used[input.node().id()] = true;
    }
  }
  return rebuilder.finish();
}

}  // namespace azl::cpu
