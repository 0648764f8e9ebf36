// What the importers of quantised operators share.
#pragma once

#include "import/operator_table.h"
#include "ops/quantize.h"

namespace azl::import {

// Input `i`, or a rank-0 zero of type `dtype` where it is omitted.
Value zero_point_input(const NodeContext& node, size_t i, DType dtype);

// Inputs `first`, `first + 1` and `first + 2`: codes, scale and an optional zero point.
Quantized quantized_input(const NodeContext& node, size_t first);

// The same where the scale and the zero point must have one element.
Quantized per_tensor_input(const NodeContext& node, size_t first);

// `x` quantised by the one-element inputs `first` (scale) and `first + 1` (optional zero point).
Value quantized_output(const NodeContext& node, Value x, size_t first, DType dtype);

// `x` in blocks along `axis`, whose scale and zero point have an element for each block.
Value dequantize_blocks(const Quantized& x, int axis, int64_t block_size);

// The int32 product as MatMulInteger defines it. The scales are ignored.
Value integer_matmul(const Quantized& a, const Quantized& b);

// The float32 that one unit of that product stands for, in a shape that broadcasts to it.
Value product_scale(const Quantized& a, const Quantized& b);

// Quantises int32 sums, of which one unit is `unit`, as `quantized_output` would.
Value requantized_output(const NodeContext& node, Value sums, Value unit, size_t first,
                         DType dtype);

Value quantize_linear(NodeContext& node);
Value dequantize_linear(NodeContext& node);
Value qlinear_conv(NodeContext& node);

void add_quantized_product_operators(OperatorTable& table);
void add_microsoft_quantized_operators(OperatorTable& table);
void add_block_quantized_operators(OperatorTable& table);

}  // namespace azl::import
