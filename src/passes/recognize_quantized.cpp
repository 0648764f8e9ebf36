#include "passes/recognize_quantized.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "ops/bit_packing.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/pool.h"
#include "ops/quantize.h"
#include "ops/quantized_products.h"
#include "passes/rewrite.h"

namespace azl {
namespace {

constexpr double kLargestScale = 1e15;

// This many products of 8-bit differences cannot overflow an int32.
constexpr int64_t kMostDepth = INT32_MAX / (255 * 255);

constexpr int kMostStepsBack = 6;

bool is_per_tensor(const Quantized& x) {
  return x.scale.rank() == 0 && x.zero.rank() == 0;
}

// A window that is all padding would give the lowest code for minus infinity.
bool is_maximum_of_elements(const Node& node) {
  const Pool* op = node.as<Pool>();
  if (op == nullptr || op->kind != Pool::Kind::kMaximum) return false;
  for (int i = 0; i < op->window.rank(); ++i) {
    const WindowAxis& axis = op->window.axes[i];
    const bool has_elements = node.input(0).dim(i + 1).lowest() > 0;
    const Dim padding = has_elements ? max(axis.before, axis.after) : axis.before + axis.after;
    if (axis.dilation != 1 || (axis.size - padding).lowest() <= 0) return false;
  }
  return true;
}

// `x` as the result of Dequantize, which is moved past the steps that only choose among elements.
std::optional<Quantized> as_quantized(Value x, int steps_back = kMostStepsBack) {
  if (x.from<Dequantize>() != nullptr) return {{x.operand(0), x.operand(1), x.operand(2)}};
  const Node& node = x.node();
  const bool is_maximum = is_maximum_of_elements(node);
  const auto* moved = node.as<Transpose>();
  const bool chooses =
      is_maximum || moved || node.as<Reshape>() || node.as<Slice>() || node.as<Gather>();
  if (!chooses || steps_back == 0) return std::nullopt;
  std::optional<Quantized> source = as_quantized(node.input(0), steps_back - 1);
  if (!source || (!moved && !is_per_tensor(*source))) return std::nullopt;
  if (is_maximum && !(is_byte_integer(source->codes.dtype()) && is_ordinary_scale(source->scale))) {
    return std::nullopt;
  }
  Values operands = node.inputs();
  operands[0] = source->codes;
  source->codes = node.graph().add(node.op_ref(), std::move(operands))[0];
  for (Value* parameter : {&source->scale, &source->zero}) {
    if (moved && parameter->rank() > 0) *parameter = transpose(*parameter, moved->permutation);
  }
  return source;
}

// Quantising what the same coding has dequantised gives the codes back.
Value cancel_round_trip(const Node& node) {
  if (!is_byte_integer(node.output().dtype()) || !is_ordinary_scale(node.input(1))) return {};
  const std::optional<Quantized> x = as_quantized(node.input(0));
  return x && x->scale == node.input(1) && x->zero == node.input(2) ? x->codes : Value();
}

// A quantised table stays so, and only the rows that are looked up are dequantised.
Value look_up_codes(const Node& node) {
  const Value table = node.input(0);
  if (table.from<Dequantize>() == nullptr || !table.is_constant()) return {};
  const int axis = node.as<Gather>()->axis;
  const Value indices = node.input(1);
  const auto looked_up = [&](Value x) {
    if (x.rank() == 0) return x;
    if (x.dim(axis) == table.dim(axis)) return gather(x, indices, axis);
    Shape shape = x.shape();
    shape.insert(shape.erase(shape.begin() + axis), indices.rank(), 1);
    return reshape(x, shape);
  };
  return dequantize(
      {looked_up(table.operand(0)), looked_up(table.operand(1)), looked_up(table.operand(2))});
}

// Rank 0, or a vector along `axis` of `codes`. Null if the parameter varies along another axis.
Value along_axis(Value parameter, Value codes, int axis) {
  if (parameter.rank() == 0) return parameter;
  const Dim& size = codes.dim(axis);
  const bool fits = parameter.dim(axis) == size && parameter.type().count() == size;
  return fits ? reshape(parameter, {size}) : Value();
}

bool has_moderate_elements(Value scale) {
  return scale.is_constant() &&
         std::ranges::all_of(to_vector<double>(evaluate(scale)),
                             [](double element) { return std::abs(element) < kLargestScale; });
}

// For a Conv or a MatMul, whose weights have their output channels along `column_axis`.
template <class IntegerOp>
Value integer_product(const Node& node, IntegerOp op, int column_axis, const Dim& depth) {
  if (!node.input(1).is_constant() || depth.highest() > kMostDepth) return {};
  const std::optional<Quantized> weights = as_quantized(node.input(1));
  if (!weights || !is_byte_integer(weights->codes.dtype())) return {};
  const std::optional<Quantized> x = as_quantized(node.input(0));
  if (!x || !is_byte_integer(x->codes.dtype()) || !is_per_tensor(*x)) return {};
  const Value scale = along_axis(weights->scale, weights->codes, column_axis);
  const Value zero = along_axis(weights->zero, weights->codes, column_axis);
  if (!scale || !zero || !has_moderate_elements(scale)) return {};
  if (x->scale.is_constant() && !is_ordinary_scale(x->scale)) return {};
  const Value sums = emit(std::move(op), {x->codes, weights->codes, x->zero, zero});
  return cast(sums, DType::kFloat32) * (x->scale * scale);
}

// A depthwise convolution has no dot products to gain from, so its arithmetic stays in float32.
Value integer_convolution(const Node& node) {
  const Conv& op = *node.as<Conv>();
  const Value weights = node.input(1);
  if (op.groups > 1 && weights.dim(1).is(1)) return {};
  return integer_product(node, IntegerConv{op}, 0, product(DimSpan(weights.shape()).subspan(1)));
}

// Codes from 0 up, for the same steps from a zero point that is shifted too.
Value as_unsigned(Value codes) {
  const Value bytes = cast(codes, DType::kUint8);
  return is_signed_integer(codes.dtype()) ? bytes + (1 << (bit_width(codes.dtype()) - 1)) : bytes;
}

// Weights that are [blocks, block size, columns] before their reshape stay compressed.
Value block_product(const Node& node) {
  const Value matrix = node.input(1);
  if (!matrix.is_constant() || matrix.from<Reshape>() == nullptr) return {};
  const Value weights = matrix.operand(0);
  if (weights.from<Dequantize>() == nullptr || weights.rank() != 3) return {};
  const int bits = bit_width(weights.operand(0).dtype());
  const int64_t block_size = weights.dim(1).value();
  if (bits > 8 || block_size % 16 != 0 || weights.type().count().is(0)) return {};
  const Shape per_block = {weights.dim(0), 1, matrix.dim(1)};
  const Value scale = weights.operand(1);
  const Value zero = weights.operand(2);
  if (weights.dim(2) != matrix.dim(1) || scale.shape() != per_block) return {};
  if ((zero.rank() > 0 && zero.shape() != per_block) || !has_moderate_elements(scale)) return {};

  const auto by_column = [&](Value x) {
    return swap_axes(squeeze(broadcast_to(x, per_block), {1}), 0, 1);
  };
  Value codes = transpose(as_unsigned(weights.operand(0)), {2, 0, 1});
  if (bits < 8) codes = emit(PackCodes{{1 << bits, 1}, DType::kUint8}, {codes});
  Values operands = {node.input(0), codes, by_column(scale)};
  if (scalar_value(as_unsigned(zero)) != 1 << (bits - 1)) {
    operands.push_back(by_column(cast(as_unsigned(zero), DType::kFloat16)));
  }
  return emit(BlockMatMul{bits, block_size}, std::move(operands));
}

Value recognize(const Node& node) {
  if (node.as<Quantize>() != nullptr) return cancel_round_trip(node);
  if (node.as<Gather>() != nullptr) return look_up_codes(node);
  if (node.as<Conv>() != nullptr) return integer_convolution(node);
  if (is_maximum_of_elements(node)) {
    const std::optional<Quantized> pooled = as_quantized(node.output());
    return pooled ? dequantize(*pooled) : Value();
  }
  if (node.as<MatMul>() == nullptr || node.input(1).rank() != 2) return {};
  if (const Value product = block_product(node)) return product;
  return integer_product(node, IntegerMatMul{}, 1, node.input(1).dim(0));
}

}  // namespace

bool is_ordinary_scale(Value scale) {
  const std::optional<double> value = scale.rank() == 0 ? scalar_value(scale) : std::nullopt;
  return value && *value > 1 / kLargestScale && *value < kLargestScale;
}

Graph recognize_quantized(const Graph& graph) {
  return rewrite(graph, [](const Node& node) { return replace_with(recognize(node)); });
}

}  // namespace azl
