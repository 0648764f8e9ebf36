// The CPU's own form of a convolution, which also does the elementwise work that follows it.
#pragma once

#include "kernels/epilogue.h"
#include "ops/convolution.h"

namespace azl::cpu {

// Operands: those of Conv or ConvTranspose, then those of an epilogue (see cpu/epilogue.h).
struct FusedConv {
  static constexpr std::string_view kName = "fused_conv";
  static constexpr size_t kEpilogueOperands = 2;

  Window window;
  int64_t groups = 1;
  bool transposed = false;
  kernels::Activation activation;

  // The node's operator in this form; it must be one of the three.
  static FusedConv of(const Node& node);

  Types infer(Graph& graph, ValueSpan inputs) const;
  Shape parameters() const { return window.parameters(); }
  std::string describe() const;
  bool operator==(const FusedConv&) const = default;
};

// Whether the node is a convolution of a type and rank that the SIMD kernels take.
bool is_fast_convolution(const Node& node);

}  // namespace azl::cpu
