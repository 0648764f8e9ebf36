// The data of a convolution's operands, in the forms that the SIMD kernels read.
#pragma once

#include <optional>

#include "cpu/copy.h"
#include "cpu/ops/convolution_layout.h"

namespace azl::cpu {

kernels::ImageLayout dense_layout_of(const TensorView& image);

Tensor pack_filter(const kernels::FilterShape& shape, bool transposed, const float* weights,
                   const Threads& threads);

// Constant weights, packed once. Those that the model holds in 16 bits stay so where that is fast.
class ConstantFilter {
 public:
  ConstantFilter(KernelSetup& setup, size_t operand, const FusedConv& op);

  const kernels::FilterShape& shape() const { return shape_; }
  kernels::FilterData packed() const { return {packed_.data(), packed_.dtype()}; }

 private:
  kernels::FilterShape shape_;
  Tensor packed_;
};

// An image as the input of a problem: in place, unless its type or its strides rule that out.
class InputImage {
 public:
  InputImage(const TensorView& image, bool reads_any_layout, const Threads& threads);

  void lend_to(kernels::ConvProblem& problem) const;

 private:
  const TensorView* image_;
  std::optional<DenseInput> copy_;
};

}  // namespace azl::cpu
