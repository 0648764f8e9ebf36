#include "onednn/minor_layers.h"

#include "ir/constants.h"
#include "onednn/layer_builder.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/quantize.h"
#include "ops/reduce.h"
#include "ops/softmax.h"

namespace azl::onednn {
namespace {

using Function = dnnl::algorithm;

Layer transpose_layer(const Node& node, const Transpose& op, const Situation& situation) {
  const Value x = node.input(0);
  if (x.dtype() == DType::kInt32) throw Declined{"it rounds int32 through floats"};
  const Layout source = dense_layout(x.dtype(), situation.sizes(x.shape()), op.permutation);
  return {.uses = {{.role = DNNL_ARG_SRC, .value = x, .plain = source, .wanted = source}},
          .plain_result = dense_layout(x.dtype(), dims_of(source))};
}

// The sizes of the axes before `first`, of those up to `last`, and of the rest.
Ints three_sizes(Value x, int64_t first, int64_t last, const Situation& situation) {
  const Ints all = situation.sizes(x.shape());
  const IntSpan dims = all;
  return {product(dims.first(first)), product(dims.subspan(first, last + 1 - first)),
          product(dims.subspan(last + 1))};
}

// The reduced axes are the height of an image, since oneDNN unrolls a window's width.
Layer reduction_layer(const Node& node, const Reduce& op, const Situation& situation) {
  const Value x = node.input(0);
  require_floats(x);
  const bool is_maximum = op.reduction == Reduction::kMaximum;
  if ((!is_maximum && op.reduction != Reduction::kMean) || op.axes.empty() ||
      op.axes.back() - op.axes.front() >= std::ssize(op.axes)) {
    throw Declined{"it reduces only as a global pool does"};
  }
  const Ints sizes = three_sizes(x, op.axes.front(), op.axes.back(), situation);
  const Ints order = {0, 3, 1, 2};
  const Layout source = dense_layout(x.dtype(), {sizes[0], sizes[1], 1, sizes[2]}, order);
  const Layout result = dense_layout(x.dtype(), {sizes[0], 1, 1, sizes[2]}, order);
  LayerBuilder builder(node, result, 1);
  builder.use(DNNL_ARG_SRC, x, source);
  const Sliding window = {{sizes[1], 1}, {1, 1}, {0, 0}, {0, 0}, {0, 0}};
  const Function kind = is_maximum ? Function::pooling_max : Function::pooling_avg_include_padding;
  return builder.finish(
      pooling(kind, {.source = source, .result = result}, window, builder.attributes()),
      is_maximum);
}

Layer softmax_layer(const Node& node, const Softmax& op, const Situation& situation) {
  const Value x = node.input(0);
  if (op.log) throw Declined{"its log-softmax loses the digits of a near-certain class"};
  const Ints sizes = three_sizes(x, op.axis, op.axis, situation);
  const Layout rows = dense_layout(x.dtype(), sizes[2] == 1 ? Ints{sizes[0], sizes[1]} : sizes);
  LayerBuilder builder(node, rows, 1);
  builder.use(DNNL_ARG_SRC, x, rows);
  return builder.finish(softmax(rows, builder.attributes()), true);
}

// A binary primitive that multiplies floats by 1, and leaves the work to its post-ops.
Layer post_ops_layer(const Node& node, const Situation& situation,
                     FunctionRef<void(LayerBuilder&)> add_steps) {
  const Value x = node.input(0);
  const Ints dims = {1, situation.size(x.type().count())};
  const Layout result = dense_layout(node.output().dtype(), dims);
  const DType dtype = is_float(x.dtype()) ? x.dtype() : DType::kFloat32;
  const Operands operands = {.source = dense_layout(dtype, dims),
                             .weights = dense_layout(DType::kFloat32, {1, 1}),
                             .result = result};
  LayerBuilder builder(node, result, 1);
  builder.use(DNNL_ARG_SRC_0, x, dense_layout(x.dtype(), dims), operands.source);
  builder.use(DNNL_ARG_SRC_1, Tensor::scalar(1.0F), operands.weights);
  add_steps(builder);
  return builder.finish(binary(Function::binary_mul, operands, builder.attributes()));
}

Layer quantization_layer(const Node& node, const Situation& situation) {
  const std::optional<double> scale = scalar_value(node.input(1));
  const std::optional<double> zero = scalar_value(node.input(2));
  if (!scale || !zero || !(*scale > 0) || !is_byte_integer(node.input(2).dtype())) {
    throw Declined{"its codes are not bytes with one fixed scale and zero point"};
  }
  return post_ops_layer(node, situation, [&](LayerBuilder& builder) {
    if (node.as<Quantize>() != nullptr) {
      builder.add_rounding({.to = {.scale = static_cast<float>(*scale)}});
      builder.add_linear(1, static_cast<float>(*zero));
    } else {
      builder.add_linear(1, static_cast<float>(-*zero));
      builder.add_linear(static_cast<float>(*scale), 0);
    }
  });
}

std::optional<Function> arithmetic_of(const Node& node) {
  const auto* op = node.as<Elementwise>();
  if (op == nullptr) return std::nullopt;
  if (op->function == ScalarFunction::kAdd) return Function::binary_add;
  if (op->function == ScalarFunction::kSubtract) return Function::binary_sub;
  if (op->function == ScalarFunction::kMultiply) return Function::binary_mul;
  return std::nullopt;
}

// Only the second operand may be broadcast. Neighbouring axes that are alike in that become one.
Layer arithmetic_layer(const Node& node, Function function, const Situation& situation) {
  Value whole = node.input(0);
  Value other = node.input(1);
  require_floats(whole);
  const Ints result = situation.sizes(node.output().shape());
  const auto is_whole = [&](Value x) {
    return situation.size(x.type().count()) == product(result);
  };
  if (!is_whole(whole) && function != Function::binary_sub) std::swap(whole, other);
  if (!is_whole(whole)) throw Declined{"it cannot broadcast the first operand"};

  Ints sizes = situation.sizes(other.shape());
  sizes.insert(sizes.begin(), result.size() - sizes.size(), 1);
  Ints dims = {1};
  Ints other_dims = {1};
  for (size_t axis = 0; axis < result.size(); ++axis) {
    if (result[axis] == 1) continue;
    if ((sizes[axis] == 1) != (other_dims.back() == 1)) {
      dims.push_back(1);
      other_dims.push_back(1);
    }
    dims.back() *= result[axis];
    other_dims.back() *= sizes[axis];
  }
  const Layout layout = dense_layout(whole.dtype(), dims);
  const Operands operands = {layout, dense_layout(other.dtype(), other_dims), {}, layout};
  LayerBuilder builder(node, layout, 0);
  builder.use(DNNL_ARG_SRC_0, whole, layout, layout);
  builder.use(DNNL_ARG_SRC_1, other, operands.weights, operands.weights);
  return builder.finish(binary(function, operands, builder.attributes()));
}

}  // namespace

bool is_minor(const Node& node) {
  return node.as<Transpose>() != nullptr || node.as<Reduce>() != nullptr ||
         node.as<Softmax>() != nullptr || node.as<Quantize>() != nullptr ||
         node.as<Dequantize>() != nullptr || cpu::activation_of(node) || arithmetic_of(node);
}

Layer make_minor_layer(const Node& node, const Situation& situation) {
  if (const auto* op = node.as<Transpose>()) return transpose_layer(node, *op, situation);
  if (const auto* op = node.as<Reduce>()) return reduction_layer(node, *op, situation);
  if (const auto* op = node.as<Softmax>()) return softmax_layer(node, *op, situation);
  if (const auto function = arithmetic_of(node))
    return arithmetic_layer(node, *function, situation);
  const std::optional<kernels::Activation> activation = cpu::activation_of(node);
  if (!activation) return quantization_layer(node, situation);
  require_floats(node.input(0));
  return post_ops_layer(node, situation,
                        [&](LayerBuilder& builder) { builder.add_function(*activation); });
}

}  // namespace azl::onednn
