// The 8-bit operators of the com.microsoft domain. Those of the QLinear family dequantise, do the
// work in float32, and quantise.
#include "import/quantized.h"

#include "import/floats.h"
#include "import/matmul.h"
#include "import/microsoft/attention.h"
#include "import/recurrent.h"
#include "import/window_attributes.h"
#include "ops/movement.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/softmax.h"

namespace azl::import {
namespace {

// ---- Products ----

Quantized scattered_input(const NodeContext& node, size_t codes, size_t scale, size_t zero) {
  const Value x = node.input(codes);
  return {x, float32_input(node, scale), zero_point_input(node, zero, x.dtype())};
}

Value scaled_sums(Value sums, Value unit) {
  require_broadcastable(unit, sums, "the scale");
  return reshape(cast(sums, DType::kFloat32) * unit, sums.shape());
}

// The bias may be null.
Value float_product(const Quantized& a, const Quantized& b, Value bias) {
  const Value y = scaled_sums(integer_matmul(a, b), product_scale(a, b));
  if (!bias) return y;
  require_broadcastable(bias, y, "the bias");
  return y + widened(bias);
}

Value dynamic_quantize_mat_mul(NodeContext& node) {
  return float_product(quantize_dynamically(node.input(0)), quantized_input(node, 1),
                       node.optional_input(4));
}

Value mat_mul_integer_to_float(NodeContext& node) {
  const Value y = float_product(scattered_input(node, 0, 2, 4), scattered_input(node, 1, 3, 5),
                                node.optional_input(6));
  return cast(y, node.input(2).dtype());
}

Value q_gemm(NodeContext& node) {
  Quantized a = per_tensor_input(node, 0);
  Quantized b = quantized_input(node, 3);
  if (a.codes.rank() != 2 || b.codes.rank() != 2) {
    fail("cannot multiply {} by {}: both must be matrices", a.codes, b.codes);
  }
  if (node.flag("transA")) a.codes = swap_axes(a.codes, 0, 1);
  if (node.flag("transB")) b.codes = swap_axes(b.codes, 0, 1);
  Value sums = integer_matmul(a, b);
  if (const Value c = node.optional_input(6)) {
    require_broadcastable(c, sums, "C");
    sums = sums + c;
  }
  a.scale = a.scale * node.float_attribute("alpha", 1);
  if (!node.has_input(7)) return scaled_sums(sums, product_scale(a, b));
  return requantized_output(node, sums, product_scale(a, b), 7, a.codes.dtype());
}

Values q_attention(NodeContext& node) {
  const Value bias = node.input(2);
  const Value qkv =
      float_product(scattered_input(node, 0, 3, 6), scattered_input(node, 1, 4, 7), bias);
  return attend_projected(node, cast(qkv, bias.dtype()), node.optional_input(5),
                          node.optional_input(8));
}

// From [directions, inputs, gates] to ONNX's layout, in float32.
Value lstm_weights(const NodeContext& node, size_t codes, size_t scale) {
  const Quantized weights = scattered_input(node, codes, scale, scale + 1);
  if (weights.codes.rank() != 3) fail("the weights must have 3 axes, but are {}", weights.codes);
  const auto spread = [](Value parameter) {
    if (parameter.rank() > 2) fail("{} is neither per direction nor per channel", parameter);
    if (parameter.rank() == 0) return parameter;
    return parameter.rank() == 1 ? unsqueeze(parameter, {1, 2}) : unsqueeze(parameter, {1});
  };
  return swap_axes(dequantize({weights.codes, spread(weights.scale), spread(weights.zero)}), 1, 2);
}

// The operator leaves the precision of the activations open. They stay in float32.
Values dynamic_quantize_lstm(NodeContext& node) {
  return recurrent_node(node, Recurrence::Cell::kLstm, lstm_weights(node, 1, 8),
                        lstm_weights(node, 2, 10));
}

Value mat_mul_integer_16(NodeContext& node) {
  const Value a = node.input(0);
  const Value b = node.input(1);
  if (!is_integer(a.dtype()) || !is_integer(b.dtype())) fail("{} and {} must be integers", a, b);
  const bool is_signed = is_signed_integer(a.dtype()) || is_signed_integer(b.dtype());
  const Value sums = matmul_with_vectors(cast(a, DType::kInt32), cast(b, DType::kInt32));
  return is_signed ? sums : cast(sums, DType::kUint32);
}

// ---- The QLinear family ----

Value float_input_at(const NodeContext& node, size_t first) {
  return dequantize(per_tensor_input(node, first));
}

// For an operator with one quantised input.
Value unary_output(const NodeContext& node, Value y) {
  return quantized_output(node, y, 3, node.input(0).dtype());
}

template <ScalarFunction kFunction>
Value qlinear_binary(NodeContext& node) {
  const Value y = binary(kFunction, float_input_at(node, 0), float_input_at(node, 3));
  return quantized_output(node, y, 6, node.input(0).dtype());
}

Value qlinear_sigmoid(NodeContext& node) {
  return unary_output(node, sigmoid(float_input_at(node, 0)));
}

Value qlinear_leaky_relu(NodeContext& node) {
  const float alpha = node.float_attribute("alpha", 0.01F);
  return unary_output(node, unary(ScalarFunction::kLeakyRelu, float_input_at(node, 0), alpha));
}

// Before opset 13, Softmax treats its input as a matrix whose columns begin at the axis.
Value qlinear_softmax(NodeContext& node) {
  const Value x = float_input_at(node, 0);
  const int axis = normalize_axis(node.int_attribute("axis", -1), x.rank());
  const Value lines = node.int_attribute("opset") < 13 ? merge_axes(x, axis, x.rank()) : x;
  return unary_output(node, reshape(softmax(lines, axis), x.shape()));
}

Value qlinear_concat(NodeContext& node) {
  if (node.input_count() < 5 || node.input_count() % 3 != 2) {
    fail("each tensor needs a scale and a zero point, but there are {} inputs", node.input_count());
  }
  Values parts;
  for (size_t first = 2; first < node.input_count(); first += 3) {
    parts.push_back(quantized_output(node, float_input_at(node, first), 0, node.input(2).dtype()));
  }
  return concat(std::move(parts), node.int_attribute("axis"));
}

Value qlinear_where(NodeContext& node) {
  const auto branch = [&](size_t first) {
    return quantized_output(node, float_input_at(node, first), 7, node.input(1).dtype());
  };
  return select(node.input(0), branch(1), branch(4));
}

// `pool` takes and gives channels-last images.
template <class Body>
Value qlinear_pool(const NodeContext& node, const Body& pool) {
  Quantized x = per_tensor_input(node, 0);
  if (x.codes.rank() < 3) fail("the input must have at least 3 axes, but is {}", x.codes);
  const bool is_channels_last = node.flag("channels_last");
  if (!is_channels_last) x.codes = to_channels_last(x.codes);
  const Value y = unary_output(node, pool(dequantize(x)));
  return is_channels_last ? y : to_channels_first(y);
}

Value qlinear_average_pool(NodeContext& node) {
  return qlinear_pool(node, [&](Value x) {
    const Shape kernel = to_shape(node.ints_attribute("kernel_shape"));
    if (kernel.size() + 2 != x.rank()) fail("the kernel_shape {} does not suit {}", kernel, x);
    const Pool::Kind kind =
        node.flag("count_include_pad") ? Pool::Kind::kMeanWithPadding : Pool::Kind::kMean;
    return emit(Pool{kind, read_window(node, spatial_sizes_channels_last(x), kernel)}, {x});
  });
}

Value qlinear_global_average_pool(NodeContext& node) {
  return qlinear_pool(
      node, [](Value x) { return reduce(Reduction::kMean, x, axis_range(1, x.rank() - 1)); });
}

Value reduce_listed_axes(const NodeContext& node, Reduction reduction, Value x) {
  const Ints axes = listed_axes(node.ints_attribute("axes"), x.rank());
  const Value y = reduce(reduction, x, axes);
  return node.flag("keepdims", true) ? y : squeeze(y, axes);
}

Value qlinear_reduce_mean(NodeContext& node) {
  return unary_output(node, reduce_listed_axes(node, Reduction::kMean, float_input_at(node, 0)));
}

// ---- Integer arithmetic ----

Value widened_bytes(Value x) {
  if (!is_byte_integer(x.dtype())) fail("{} must be int8 or uint8", x);
  return cast(x, DType::kInt32);
}

Value mul_integer(NodeContext& node) {
  const auto centred = [&](size_t i) {
    const Value x = node.input(i);
    return widened_bytes(x) - widened_bytes(zero_point_input(node, i + 1, x.dtype()));
  };
  return centred(0) * centred(2);
}

Value reduce_sum_integer(NodeContext& node) {
  const Value sums = reduce_listed_axes(node, Reduction::kSum, widened_bytes(node.input(0)));
  return is_signed_integer(node.input(0).dtype()) ? sums : cast(sums, DType::kUint32);
}

}  // namespace

void add_microsoft_quantized_operators(OperatorTable& table) {
  table.push_back({kMicrosoft, "DequantizeLinear", 1, dequantize_linear});
  table.push_back({kMicrosoft, "DynamicQuantizeLSTM", 1, dynamic_quantize_lstm});
  table.push_back({kMicrosoft, "DynamicQuantizeMatMul", 1, dynamic_quantize_mat_mul});
  table.push_back({kMicrosoft, "MatMulInteger16", 1, mat_mul_integer_16});
  table.push_back({kMicrosoft, "MatMulIntegerToFloat", 1, mat_mul_integer_to_float});
  table.push_back({kMicrosoft, "MulInteger", 1, mul_integer});
  table.push_back({kMicrosoft, "QAttention", 1, q_attention});
  table.push_back({kMicrosoft, "QGemm", 1, q_gemm});
  table.push_back({kMicrosoft, "QLinearAdd", 1, qlinear_binary<ScalarFunction::kAdd>});
  table.push_back({kMicrosoft, "QLinearAveragePool", 1, qlinear_average_pool});
  table.push_back({kMicrosoft, "QLinearConcat", 1, qlinear_concat});
  table.push_back({kMicrosoft, "QLinearConv", 1, qlinear_conv});
  table.push_back({kMicrosoft, "QLinearGlobalAveragePool", 1, qlinear_global_average_pool});
  table.push_back({kMicrosoft, "QLinearLeakyRelu", 1, qlinear_leaky_relu});
  table.push_back({kMicrosoft, "QLinearMul", 1, qlinear_binary<ScalarFunction::kMultiply>});
  table.push_back({kMicrosoft, "QLinearReduceMean", 1, qlinear_reduce_mean});
  table.push_back({kMicrosoft, "QLinearSigmoid", 1, qlinear_sigmoid});
  table.push_back({kMicrosoft, "QLinearSoftmax", 1, qlinear_softmax});
  table.push_back({kMicrosoft, "QLinearWhere", 1, qlinear_where});
  table.push_back({kMicrosoft, "QuantizeLinear", 1, quantize_linear});
  table.push_back({kMicrosoft, "ReduceSumInteger", 1, reduce_sum_integer});
}

}  // namespace azl::import
