// The products and convolutions that cuBLASLt and cuDNN run, and the work that they can do after:
//
//   y = activation(product + bias[column] + residual)
#pragma once

#include <optional>

#include "ir/graph.h"
#include "ops/convolution.h"

namespace azl::gpu::cuda {

// The operands of such a node are the product's two, then the bias and the residual that it has.
struct Product {
  enum class Activation : uint8_t { kNone, kRelu, kGeluTanh };

  std::optional<Conv> convolution;  // Unless it is a matrix product, or as good as one.
  bool has_bias = false;
  bool has_residual = false;
  Activation activation = Activation::kNone;

  size_t bias_operand() const { return 2; }
  size_t residual_operand() const { return has_bias ? 3 : 2; }
};

// For a MatMul, a Conv or a Fused node that the libraries can run.
std::optional<Product> product_in(const Node& node);

// Joins products with what follows them, and the products of one operand with each other. Weights
// are laid out as the libraries want them.
Graph fuse_products(const Graph& graph);

}  // namespace azl::gpu::cuda
