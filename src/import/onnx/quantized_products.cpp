// Matrix products and convolutions of quantised operands.
#include "ops/quantized_products.h"

#include "import/floats.h"
#include "import/matmul.h"
#include "import/quantized.h"
#include "import/window_attributes.h"
#include "ops/movement.h"

namespace azl::import {
namespace {

// A left operand's scale or zero point, where a vector has an element for each row.
Value along_rows(Value parameter) {
  const Value single = scalar_if_single(parameter);
  return single.rank() == 1 ? unsqueeze(single, {1}) : single;
}

// A scale or zero point of convolution weights: rank 0, or one element for each output channel.
Value per_channel(Value parameter, Value weights, std::string_view name) {
  const Value single = scalar_if_single(parameter);
  if (single.rank() == 0) return single;
  if (single.rank() > 1) fail("{} must be a scalar or a vector, but is {}", name, parameter);
  const Dim& size = single.dim(0);
  parameter.graph().require_equal(choose(is_equal(size, 1), weights.dim(0), size), weights.dim(0),
                                  "{} is {}, but the weights are {}", name, parameter, weights);
  return broadcast_to(single, {weights.dim(0)});
}

// Takes ONNX's layout, and gives channels-last sums.
Value integer_conv(const NodeContext& node, const Quantized& x, const Quantized& weights) {
  const Conv conv = read_conv(node, x.codes, weights.codes);
  const Value zero = per_channel(weights.zero, weights.codes, "the weights' zero point");
  return emit(IntegerConv{conv}, {to_channels_last(x.codes), weights.codes, x.zero, zero});
}

Quantized unscaled_input(const NodeContext& node, size_t codes, size_t zero) {
  return {node.input(codes), {}, zero_point_input(node, zero, node.input(codes).dtype())};
}

Value conv_integer(NodeContext& node) {
  Quantized x = unscaled_input(node, 0, 2);
  if (node.has_input(2)) x.zero = scalar_input(node, 2);
  return to_channels_first(integer_conv(node, x, unscaled_input(node, 1, 3)));
}

Value mat_mul_integer(NodeContext& node) {
  return integer_matmul(unscaled_input(node, 0, 2), unscaled_input(node, 1, 3));
}

Value centred_floats(Value codes, Value zero) {
  require_broadcastable(zero, codes, "the zero point");
  return centred_codes(codes, zero, DType::kFloat32);
}

Value qlinear_mat_mul(NodeContext& node) {
  const Quantized a = quantized_input(node, 0);
  const Quantized b = quantized_input(node, 3);
  const Value sums = is_float(a.codes.dtype()) || is_float(b.codes.dtype())
                         ? matmul_with_vectors(centred_floats(a.codes, along_rows(a.zero)),
                                               centred_floats(b.codes, scalar_if_single(b.zero)))
                         : integer_matmul(a, b);
  return requantized_output(node, sums, product_scale(a, b), 6, a.codes.dtype());
}

}  // namespace

Value integer_matmul(const Quantized& a, const Quantized& b) {
  if (a.codes.rank() == 0 || b.codes.rank() == 0) {
    fail("cannot multiply {} by {}: one is a scalar", a.codes, b.codes);
  }
  const Value left = a.codes.rank() == 1 ? unsqueeze(a.codes, {0}) : a.codes;
  const Value right = b.codes.rank() == 1 ? unsqueeze(b.codes, {1}) : b.codes;
  Value sums = emit(IntegerMatMul{}, {left, right, along_rows(a.zero), scalar_if_single(b.zero)});
  if (a.codes.rank() == 1) sums = squeeze(sums, {-2});
  return b.codes.rank() == 1 ? squeeze(sums, {-1}) : sums;
}

Value product_scale(const Quantized& a, const Quantized& b) {
  return along_rows(a.scale) * scalar_if_single(b.scale);
}

Value requantized_output(const NodeContext& node, Value sums, Value unit, size_t first,
                         DType dtype) {
  const Value factor = unit / along_rows(float32_input(node, first));
  Value zero = along_rows(zero_point_input(node, first + 1, dtype));
  require_broadcastable(factor, sums, "the scale");
  require_broadcastable(zero, sums, "the zero point");
  const Value steps = reshape(cast(sums, DType::kFloat32) * factor, sums.shape());
  if (is_float(zero.dtype())) {
    return reshape(cast(steps + cast(zero, DType::kFloat32), zero.dtype()), sums.shape());
  }
  while (zero.rank() > 0 && zero.rank() < sums.rank()) zero = unsqueeze(zero, {0});
  return quantize(steps, scalar_like(steps, 1), zero);
}

Value qlinear_conv(NodeContext& node) {
  const bool is_channels_last = node.flag("channels_last");
  Quantized x = per_tensor_input(node, 0);
  if (is_channels_last) x.codes = to_channels_first(x.codes);
  const Quantized weights = quantized_input(node, 3);
  Value sums = integer_conv(node, x, weights);
  if (const Value bias = node.optional_input(8)) {
    require_shape(bias, {sums.dim(-1)}, "the bias");
    sums = sums + bias;
  }
  for (const size_t i : {6, 7}) scalar_input(node, i);
  const Value unit = x.scale * per_channel(weights.scale, weights.codes, "the weights' scale");
  const Value y = requantized_output(node, sums, unit, 6, x.codes.dtype());
  return is_channels_last ? y : to_channels_first(y);
}

void add_quantized_product_operators(OperatorTable& table) {
  table.push_back({kOnnx, "ConvInteger", 10, conv_integer});
  table.push_back({kOnnx, "MatMulInteger", 10, mat_mul_integer});
  table.push_back({kOnnx, "QLinearConv", 10, qlinear_conv});
  table.push_back({kOnnx, "QLinearMatMul", 10, qlinear_mat_mul});
}

}  // namespace azl::import
