#include "cpu/passes/fuse_convolutions.h"

#include <unordered_set>

#include "cpu/epilogue.h"
#include "cpu/fused_conv.h"
#include "ops/elementwise.h"
#include "passes/rewrite.h"

namespace azl::cpu {
namespace {

Graph take_epilogues(const Graph& graph) {
  return rewrite(graph, [](const Node& node) {
    if (is_fast_convolution(node)) return Values{emit(FusedConv::of(node), node.inputs())};
    return replace_with(absorb_into<FusedConv>(node));
  });
}

// The kernels work in float32. So that a chain of 16-bit convolutions converts only at its ends,
// each becomes a float32 one between casts, and the next reads its result from before the cast.
Graph widen_convolutions(const Graph& graph) {
  std::unordered_set<Value, ValueHash> narrowed;
  const auto widened = [&](Value x) {
    return narrowed.contains(x) ? x.operand(0) : cast(x, DType::kFloat32);
  };
  return rewrite(graph, [&](const Node& node) -> Values {
    const auto* conversion = node.as<Cast>();
    if (conversion != nullptr && conversion->to == DType::kFloat32) return {widened(node.input(0))};
    if (node.as<FusedConv>() == nullptr || node.output().dtype() == DType::kFloat32) return {};
    Values inputs = node.inputs();
    for (const size_t i : {0, 1}) inputs[i] = widened(inputs[i]);
    const Value y = cast(node.graph().add(node.op_ref(), inputs)[0], node.output().dtype());
    narrowed.insert(y);
    return {y};
  });
}

}  // namespace

Graph fuse_convolutions(const Graph& graph) {
  return widen_convolutions(take_epilogues(graph));
}

}  // namespace azl::cpu
