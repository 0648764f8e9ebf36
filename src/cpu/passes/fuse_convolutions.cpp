#include "cpu/passes/fuse_convolutions.h"

#include <algorithm>

#include "cpu/epilogue.h"
#include "cpu/fused_conv.h"
#include "cpu/passes/join_convolutions.h"
#include "ops/movement.h"
#include "ops/pool.h"
#include "passes/rewrite.h"

namespace azl::cpu {
namespace {

// An image that is still channels-first is pooled as it lies, with each channel as an image.
Value pool_planes(const Node& node) {
  const Window& window = node.as<Pool>()->window;
  const Value image = node.input(0);
  if (image.from<Transpose>() == nullptr || image.dtype() != DType::kFloat32) return {};
  const auto is_plain = [](const WindowAxis& axis) { return axis.dilation == 1; };
  if (window.rank() > 2 || window.axes.back().stride > 2) return {};
  const Value x = to_channels_first(image);
  if (x != image.operand(0) || !std::ranges::all_of(window.axes, is_plain)) return {};
  const Value pooled = node.graph().add(node.op_ref(), {unsqueeze(merge_axes(x, 0, 2), {-1})})[0];
  Shape shape = node.output().shape();
  std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  return to_channels_last(reshape(pooled, shape));
}

Graph take_epilogues(const Graph& graph) {
  return rewrite(graph, [](const Node& node) {
    if (is_fast_convolution(node)) return Values{emit(FusedConv::of(node), node.inputs())};
    if (node.as<Pool>() != nullptr) return replace_with(pool_planes(node));
    return replace_with(absorb_into<FusedConv>(node));
  });
}

}  // namespace

Graph fuse_convolutions(const Graph& graph) {
  Graph fused = take_epilogues(graph);
  if (std::ranges::any_of(fused.nodes(), &Node::as<FusedConv>)) return join_convolutions(fused);
  return fused;
}

}  // namespace azl::cpu
