// The CPU's own forms of the quantised products, which also do the work that follows them.
#pragma once

#include <optional>

#include "kernels/epilogue.h"
#include "kernels/quantize.h"
#include "ops/quantized_products.h"

namespace azl::cpu {

// IntegerMatMul or IntegerConv, then the stages of kernels::IntegerEpilogue. After their four
// operands come these, any of which may be omitted.
struct FusedIntegerProduct {
  static constexpr std::string_view kName = "fused_integer_product";
  static constexpr size_t kOffsets = 4;      // int32 [columns]
  static constexpr size_t kMultipliers = 5;  // float32 [columns]
  static constexpr size_t kEpilogueOperands = 6;
  static constexpr size_t kAddend = 10;  // Codes, in the shape of the result.

  std::optional<Conv> conv;
  kernels::Activation activation;
  std::optional<kernels::Requantization> requantization;
  kernels::ByteCoding addend_coding;
  kernels::Requantization sum_requantization;
  bool is_in_steps = false;

  // The node's operator in this form; it must be one of the three.
  static FusedIntegerProduct of(const Node& node);

  Types infer(Graph& graph, ValueSpan inputs) const;
  Shape parameters() const { return conv ? conv->parameters() : Shape(); }
  std::string describe() const;
  bool operator==(const FusedIntegerProduct&) const = default;
};

// A depthwise convolution between 8-bit codes (see kernels::convolve_codes). Operands: the codes,
// and float32 constants: the weights, and a bias and a scale for each channel.
struct QuantizedDepthwise {
  static constexpr std::string_view kName = "quantized_depthwise";

  Conv conv;
  kernels::ByteCoding from;
  kernels::Requantization to;

  Types infer(Graph& graph, ValueSpan inputs) const;
  Shape parameters() const { return conv.parameters(); }
  std::string describe() const { return conv.describe(); }
  bool operator==(const QuantizedDepthwise&) const = default;
};

// Operands: those of BlockMatMul, then those of an epilogue (see cpu/epilogue.h).
struct FusedBlockMatMul {
  static constexpr std::string_view kName = "fused_block_matmul";
  static constexpr size_t kEpilogueOperands = 4;

  BlockMatMul product;
  kernels::Activation activation;

  static FusedBlockMatMul of(const Node& node);

  Types infer(Graph& graph, ValueSpan inputs) const { return product.infer(graph, inputs); }
  std::string describe() const;
  bool operator==(const FusedBlockMatMul&) const = default;
};

// Whether the node is an IntegerMatMul, an IntegerConv or a BlockMatMul that the kernels take.
bool is_fast_integer_product(const Node& node);
bool is_fast_block_product(const Node& node);

// The element of an int8 or uint8 zero point.
inline int32_t zero_point_of(const void* data, DType dtype) {
  const uint8_t byte = *static_cast<const uint8_t*>(data);
  return dtype == DType::kInt8 ? static_cast<int8_t>(byte) : byte;
}

}  // namespace azl::cpu
