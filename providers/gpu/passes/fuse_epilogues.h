// Joins a matrix product or a convolution with the elementwise work that follows it.
#pragma once

#include "gpu/library.h"
#include "ops/region.h"

namespace azl::gpu {

// Operands: the product's two, then the epilogue's inputs less the product's result. The epilogue's
// shape is that of the product, or a reshape of it that keeps the last axis.
struct Fused {
  static constexpr std::string_view kName = "gpu_fused";
  static constexpr size_t kProductOperands = 2;

  OpRef product;  // MatMul, Conv or ConvTranspose.
  Shape product_shape;
  Region epilogue;
  size_t position;  // Of the product among the epilogue's inputs.

  Types infer(Graph& graph, ValueSpan inputs) const {
    return epilogue.infer(graph, inputs.subspan(kProductOperands - 1));
  }
  Shape parameters() const;
  std::string describe() const;
  bool operator==(const Fused& other) const;
};

// The node's operator, or the product inside it.
const Op& product_of(const Node& node);
const Shape& product_shape(const Node& node);

// What a Region, an Elementwise or a Cast does, as a region of its operands.
Region region_of(const Node& node);

// Leaves alone the nodes that the library takes.
Graph fuse_epilogues(const Graph& graph, const Library& library);

}  // namespace azl::gpu
