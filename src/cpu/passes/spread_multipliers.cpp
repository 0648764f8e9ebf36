#include "cpu/passes/spread_multipliers.h"

#include "cpu/fused_conv.h"
#include "kernels/interleave.h"
#include "passes/rewrite.h"

namespace azl::cpu {
namespace {

Value with_channels_repeated(const Node& node) {
  const auto* conv = node.as<Conv>();
  if (conv == nullptr || conv->groups == 1 || !is_fast_convolution(node)) return {};
  const Value weights = node.input(1);
  if (!weights.dim(1).is(1) || !weights.dim(0).is_static()) return {};
  const int64_t outputs = weights.dim(0).value();
  int64_t multiplier = outputs / conv->groups;

  Value image = node.input(0);
  if (multiplier == 6 || multiplier == 8) {
    image = emit(RepeatChannels{2}, {image});
    multiplier /= 2;
  }
  if (multiplier < 2 || multiplier > kernels::kMostInterleavedWays) return {};
  return emit(Conv{conv->window, outputs}, {emit(RepeatChannels{multiplier}, {image}), weights});
}

}  // namespace

Types RepeatChannels::infer(Graph& /*graph*/, ValueSpan inputs) const {
  Shape shape = inputs[0].shape();
  shape.back() = shape.back() * times;
  return {Type{inputs[0].dtype(), shape}};
}

Graph spread_multipliers(const Graph& graph) {
  return rewrite(graph,
                 [](const Node& node) { return replace_with(with_channels_repeated(node)); });
}

}  // namespace azl::cpu
