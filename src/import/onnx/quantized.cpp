// The operators that quantise and dequantise.
#include "import/quantized.h"

#include "import/floats.h"
#include "ops/decode_gguf.h"
#include "ops/movement.h"

namespace azl::import {
namespace {

// Data with their scale and zero point, all in shapes that broadcast. The data may be reshaped.
struct Aligned {
  Value data;
  Value scale;
  Value zero;
};

Aligned align_blocks(Value data, Value scale, Value zero, int axis, int64_t block_size) {
  Graph& graph = data.graph();
  const Dim size = data.dim(axis);
  Shape shape = data.shape();
  shape[axis] = ceil_div(size, Dim(block_size));
  const bool is_whole = graph.same(floor_mod(size, block_size), 0);
  const auto spread = [&](Value parameter, std::string_view name) {
    if (parameter.rank() == 0) return parameter;
    require_shape(parameter, shape, name);
    return is_whole ? unsqueeze(parameter, {axis + 1})
                    : repeat_for_blocks(parameter, axis, block_size, size);
  };
  return {is_whole ? split_axis(data, axis, {shape[axis], block_size}) : data,
          spread(scale, "the scale"), spread(zero, "the zero point")};
}

Aligned align(const NodeContext& node, Value data, Value scale, Value zero) {
  const int64_t axis = node.int_attribute("axis", 1);
  const int64_t block_size = node.int_attribute("block_size", 0);
  if (block_size < 0) fail("block_size must not be negative, but is {}", block_size);
  if (block_size > 0 && !scale.type().count().is(1)) {
    return align_blocks(data, scale, zero, normalize_axis(axis, data.rank()), block_size);
  }
  const auto spread = [&](Value parameter, std::string_view name) {
    const Dim count = parameter.type().count();
    const bool lacks_axis = data.rank() <= 1 && axis == 1;
    if (count.is(1) || (lacks_axis && node.is_one(count))) return reshape(parameter, {});
    if (parameter.rank() > 1) fail("{} is {}, but there is no block_size", name, parameter);
    Shape shape(data.rank(), 1);
    shape[normalize_axis(axis, data.rank())] = count;
    return reshape(parameter, shape);
  };
  return {data, spread(scale, "the scale"), spread(zero, "the zero point")};
}

Value dequantize_aligned(const Aligned& x) {
  if (!is_float(x.data.dtype())) return dequantize({x.data, x.scale, x.zero});
  require_broadcastable(x.scale, x.data, "the scale");
  require_broadcastable(x.zero, x.data, "the zero point");
  return (cast(x.data, DType::kFloat32) - cast(x.zero, DType::kFloat32)) * x.scale;
}

// The attribute `name`, of which 0 is the same as none.
DType type_or(const NodeContext& node, std::string_view name, DType fallback) {
  return node.int_attribute(name, 0) == 0 ? fallback : node.dtype_attribute(name);
}

// The type in which QuantizeLinear divides. A quotient of integers is a real number.
DType division_type(const NodeContext& node) {
  const DType type = type_or(node, "precision", node.input(1).dtype());
  if (!is_float(type)) return DType::kFloat64;
  return bit_width(type) < 16 ? DType::kFloat32 : type;
}

Value dequantize_packed(NodeContext& node) {
  const std::string name = node.string_attribute("format");
  const GgufFormat* format = name.starts_with("gguf:") ? find_gguf_format(name.substr(5)) : nullptr;
  if (format == nullptr) fail("the format \"{}\" is unknown", name);
  const Ints dims = node.ints_attribute("shape");
  const int64_t blocks = element_count(dims) / format->elements;
  if (dims.empty() || dims.back() % format->elements != 0) {
    fail("the shape {} must end in a multiple of {}", dims, format->elements);
  }
  const Value x = node.input(0);
  if (x.dtype() != DType::kUint8) fail("the input must be uint8, but is {}", x);
  require_shape(x, {checked_multiply(blocks, format->bytes)}, "the input");
  const Value values = emit(DecodeGguf{format}, {reshape(x, {blocks, format->bytes})});
  return cast(reshape(values, to_shape(dims)), type_or(node, "output_dtype", DType::kFloat32));
}

Values dynamic_quantize_linear(NodeContext& node) {
  const Quantized y = quantize_dynamically(node.input(0));
  return {y.codes, y.scale, y.zero};
}

}  // namespace

Value zero_point_input(const NodeContext& node, size_t i, DType dtype) {
  if (!is_numeric(dtype)) fail("{} is not a quantized type", dtype);
  return node.has_input(i) ? node.input(i) : scalar(node.graph(), 0, dtype);
}

Quantized quantized_input(const NodeContext& node, size_t first) {
  const Value codes = node.input(first);
  return {codes, float32_input(node, first + 1), zero_point_input(node, first + 2, codes.dtype())};
}

Quantized per_tensor_input(const NodeContext& node, size_t first) {
  Quantized x = quantized_input(node, first);
  x.scale = cast(scalar_input(node, first + 1), DType::kFloat32);
  if (node.has_input(first + 2)) x.zero = scalar_input(node, first + 2);
  return x;
}

Value quantized_output(const NodeContext& node, Value x, size_t first, DType dtype) {
  const Value zero = node.has_input(first + 1) ? scalar_input(node, first + 1)
                                               : zero_point_input(node, first + 1, dtype);
  return quantize(x, cast(scalar_input(node, first), DType::kFloat32), zero);
}

Value dequantize_blocks(const Quantized& x, int axis, int64_t block_size) {
  const Aligned aligned = align_blocks(x.codes, x.scale, x.zero, axis, block_size);
  return reshape(dequantize_aligned(aligned), x.codes.shape());
}

Value quantize_linear(NodeContext& node) {
  const DType declared = node.has_input(2) ? node.input(2).dtype() : DType::kUint8;
  const DType to = type_or(node, "output_dtype", declared);
  const Value given_zero = zero_point_input(node, 2, to);
  if (given_zero.dtype() != to) fail("output_dtype is {}, but the zero point is {}", to, declared);
  const DType precision = division_type(node);
  const auto [x, scale, zero] =
      align(node, cast(node.input(0), precision), cast(node.input(1), precision), given_zero);
  require_broadcastable(scale, x, "the scale");
  require_broadcastable(zero, x, "the zero point");
  Value y;
  if (is_float(to)) {
    Value quotient = widened(x / scale);
    // Subtracting the negation keeps the sign of a quotient that is zero.
    if (node.has_input(2)) quotient = quotient - (0 - cast(zero, quotient.dtype()));
    y = cast(quotient, to, {.saturate = node.flag("saturate", true)});
  } else if (precision == DType::kFloat32) {
    y = quantize(x, scale, zero);
  } else {
    const Value steps = cast(unary(ScalarFunction::kRound, x / scale), DType::kFloat32);
    y = quantize(reshape(steps, x.shape()), scalar_like(steps, 1), zero);
  }
  return reshape(y, node.input(0).shape());
}

Value dequantize_linear(NodeContext& node) {
  const Quantized x = quantized_input(node, 0);
  const Value y = dequantize_aligned(align(node, x.codes, x.scale, x.zero));
  const DType scale_type = node.input(1).dtype();
  const DType natural = bit_width(scale_type) < 16 ? DType::kFloat32 : scale_type;
  return cast(reshape(y, x.codes.shape()), type_or(node, "output_dtype", natural));
}

void add_quantized_operators(OperatorTable& table) {
  table.push_back({kOnnx, "DequantizeLinear", 10, dequantize_linear});
  table.push_back({kOnnx, "DequantizePacked", 29, dequantize_packed});
  table.push_back({kOnnx, "DynamicQuantizeLinear", 11, dynamic_quantize_linear});
  table.push_back({kOnnx, "QuantizeLinear", 10, quantize_linear});
  add_quantized_product_operators(table);
  add_microsoft_quantized_operators(table);
  add_block_quantized_operators(table);
}

}  // namespace azl::import
