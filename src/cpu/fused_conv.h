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

// A pointwise convolution that also does the work before it (see kernels::Prologue). Operands:
// those of FusedConv, where the image is the first part; then the centre [C], the scale [N or 1, C]
// and the shift [C], any of which may be omitted; then the other parts.
struct StagedConv {
  static constexpr std::string_view kName = "staged_conv";
  static constexpr size_t kCentre = 6;
  static constexpr size_t kScale = 7;
  static constexpr size_t kShift = 8;
  static constexpr size_t kOtherParts = 9;

  FusedConv conv;
  kernels::Activation input_activation;

  Types infer(Graph& graph, ValueSpan inputs) const;
  std::string describe() const;
  bool operator==(const StagedConv&) const = default;
};

// Convolutions that each feed the next (see kernels::run_chain). Operands: the image, then for each
// stage its constant weights and its epilogue.
struct ConvChain {
  static constexpr std::string_view kName = "conv_chain";
  static constexpr size_t kOperandsPerStage = 5;

  struct Stage {
    FusedConv conv;
    Shape result;

    bool operator==(const Stage&) const = default;
  };

  std::vector<Stage> stages;

  Types infer(Graph& graph, ValueSpan inputs) const;
  Shape parameters() const;  // For each stage and axis: the padding before, and the result's size.
  std::string describe() const;
  bool operator==(const ConvChain&) const = default;
};

// Whether the node is a convolution of a type and rank that the SIMD kernels take.
bool is_fast_convolution(const Node& node);

}  // namespace azl::cpu
