#include "import/onnx/image/parts.h"

#include "ops/movement.h"

namespace azl::import {
namespace {

struct Blocks {
  int64_t size;

  // Whether the deep channels count (channel, row, column), or else (row, column, channel).
  bool channel_major;
};

Blocks read_blocks(const NodeContext& node) {
  const int64_t size = node.int_attribute("blocksize");
  if (size < 1) fail("blocksize must be positive, not {}", size);
  return {size, node.choice<bool>("mode", {{"DCR", false}, {"CRD", true}})};
}

bool is_channels_last_underneath(Value x) {
  const auto* transposed = x.from<Transpose>();
  return transposed != nullptr && transposed->permutation == Ints{0, 3, 1, 2};
}

// The result is copied out in the layout that the input has, as the next node is likely to want it.
Value depth_to_space(NodeContext& node) {
  const Value x = image_input(node, 2);
  const auto [block, channel_major] = read_blocks(node);
  const Dim channels = divided_axis(x, 1, checked_multiply(block, block));
  const Value parts = channel_major ? split_axis(x, 1, {channels, block, block})
                                    : move_axis(split_axis(x, 1, {block, block, channels}), 3, 1);
  const Dim height = x.dim(2) * block;
  const Dim width = x.dim(3) * block;
  if (is_channels_last_underneath(x)) {
    return to_channels_first(
        reshape(transpose(parts, {0, 4, 2, 5, 3, 1}), {x.dim(0), height, width, channels}));
  }
  return reshape(transpose(parts, {0, 1, 4, 2, 5, 3}), {x.dim(0), channels, height, width});
}

Value space_to_depth(NodeContext& node) {
  const Value x = image_input(node, 2);
  const auto [block, channel_major] = read_blocks(node);
  const Value parts = reshape(
      x, {x.dim(0), x.dim(1), divided_axis(x, 2, block), block, divided_axis(x, 3, block), block});
  const Ints order = channel_major ? Ints{0, 1, 3, 5, 2, 4} : Ints{0, 3, 5, 1, 2, 4};
  return merge_axes(transpose(parts, order), 1, 4);
}

}  // namespace

Value image_input(const NodeContext& node, std::optional<int> spatial_axes) {
  const Value x = node.input(0);
  if (spatial_axes && x.rank() != *spatial_axes + 2) {
    fail("the input must have {} axes, but is {}", *spatial_axes + 2, x);
  }
  if (x.rank() < 3) fail("the input must have at least 3 axes, but is {}", x);
  return x;
}

bool is_given(const NodeContext& node, size_t i) {
  return node.has_input(i) && node.static_size(node.input(i).type().count()) != 0;
}

Dim divided_axis(Value x, int axis, int64_t divisor) {
  const Dim quotient = floor_div(x.dim(axis), Dim(divisor));
  x.graph().require_equal(quotient * divisor, x.dim(axis), "axis {} of {} is no multiple of {}",
                          axis, x, divisor);
  return quotient;
}

void add_image_operators(OperatorTable& table) {
  table.push_back({kOnnx, "DepthToSpace", 1, depth_to_space});
  table.push_back({kOnnx, "SpaceToDepth", 1, space_to_depth});
  add_pool_operators(table);
  add_resize_operators(table);
  add_vision_operators(table);
}

}  // namespace azl::import
