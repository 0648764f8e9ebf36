#include "passes/fuse_batch_norms.h"

#include "ops/backward.h"
#include "ops/batch_norm.h"
#include "passes/rewrite.h"

namespace azl {
namespace {

Value fuse(const Node& node) {
  const auto* activation = node.as<Elementwise>();
  if (activation == nullptr || !ActivationGradient::covers(activation->function)) return {};
  const Value x = node.input(0);
  const auto* norm = x.from<BatchNorm>();
  if (norm == nullptr || norm->activation || !x.has_one_use()) return {};
  return emit(BatchNorm{norm->epsilon, *activation}, x.node().inputs());
}

}  // namespace

Graph fuse_batch_norms(const Graph& graph) {
  return rewrite(graph, [](const Node& node) { return replace_with(fuse(node)); });
}

}  // namespace azl
