#include "cpu/passes/fuse_convolutions.h"

#include <algorithm>
#include <unordered_set>

#include "cpu/epilogue.h"
#include "cpu/fused_conv.h"
#include "cpu/passes/join_convolutions.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/resize.h"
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

bool is_narrow_convolution(const Node* node) {
  return node->as<FusedConv>() != nullptr && node->output().dtype() != DType::kFloat32;
}

// How many leading operands are images, for the work that is usual between convolutions; else 0.
size_t image_operands(const Node& node) {
  using enum ScalarFunction;
  if (const auto* op = node.as<Elementwise>()) {
    const ScalarFunction function = op->function;
    const bool is_arithmetic =
        function == kAdd || function == kSubtract || function == kMultiply || function == kDivide;
    return is_arithmetic || activation_of(node) ? node.inputs().size() : 0;
  }
  if (node.as<Concat>() != nullptr) return node.inputs().size();
  const bool has_one = node.as<Pool>() || node.as<Reduce>() || node.as<Resize>() ||
                       node.as<Slice>() || node.as<Reshape>();
  return has_one ? 1 : 0;
}

// The kernels work in float32. So that a network of 16-bit convolutions converts only at its ends,
// each becomes a float32 one between casts, and what follows reads its result from before the cast.
class Widener {
 public:
  Value widen(const Node& node) {
    const auto* conversion = node.as<Cast>();
    if (conversion != nullptr && conversion->to == DType::kFloat32) {
      return narrowed_.contains(node.input(0)) ? widened(node.input(0)) : Value();
    }
    const size_t count = is_narrow_convolution(&node) ? 2 : wide_operands(node);
    if (count == 0) return {};
    Values inputs = node.inputs();
    for (size_t i = 0; i < count; ++i) inputs[i] = widened(inputs[i]);
    const Value y = cast(node.graph().add(node.op_ref(), inputs)[0], node.output().dtype());
    if (y.from<Cast>() != nullptr) narrowed_.insert(y);
    return y;
  }

 private:
  Value widened(Value x) const {
    if (narrowed_.contains(x)) return x.operand(0);
    // A cast is fastest in the order of memory.
    const auto* moved = x.is_constant() ? nullptr : x.from<Transpose>();
    if (moved != nullptr) return transpose(widened(x.operand(0)), moved->permutation);
    return cast(x, DType::kFloat32);
  }

  // All the image operands, if each is a constant or is at hand in float32.
  size_t wide_operands(const Node& node) const {
    const ValueSpan images = ValueSpan(node.inputs()).first(image_operands(node));
    const auto is_wide = [&](Value x) { return narrowed_.contains(x); };
    const auto is_free = [&](Value x) { return is_wide(x) || x.is_constant(); };
    const bool pays = std::ranges::any_of(images, is_wide) && std::ranges::all_of(images, is_free);
    return pays ? images.size() : 0;
  }

  std::unordered_set<Value, ValueHash> narrowed_;
};

}  // namespace

Graph fuse_convolutions(const Graph& graph) {
  Graph fused = take_epilogues(graph);
  if (std::ranges::any_of(fused.nodes(), is_narrow_convolution)) {
    Widener widener;
    fused = rewrite(fused, [&](const Node& node) { return replace_with(widener.widen(node)); });
  }
  if (std::ranges::any_of(fused.nodes(), &Node::as<FusedConv>)) return join_convolutions(fused);
  return fused;
}

}  // namespace azl::cpu
