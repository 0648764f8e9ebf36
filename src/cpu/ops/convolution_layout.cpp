#include "cpu/ops/convolution_layout.h"

namespace azl::cpu {

using kernels::FilterShape;
using kernels::ImageLayout;
using kernels::kConvAxes;

FilterShape filter_shape(const FusedConv& op, IntSpan weights) {
  FilterShape shape{op.groups, weights[1], weights[0] / op.groups};
  if (op.transposed) std::swap(shape.inputs, shape.outputs);
  for (int i = 0; i < op.window.rank(); ++i) {
    const WindowAxis& axis = op.window.axes[i];
    const int64_t size = weights[i + 2];
    shape.axes[kConvAxes - op.window.rank() + i] = {size, axis.stride,
                                                    size > 1 ? axis.dilation : 1};
  }
  return shape;
}

ImageLayout layout_of(const TensorView& image) {
  const auto axis = [&](int i) {
    return kernels::ImageAxis{image.dim(i), image.dim(i) > 1 ? image.stride(i) : 0};
  };
  ImageLayout layout{.batch = axis(0), .channel_stride = image.dim(-1) > 1 ? image.stride(-1) : 1};
  for (int i = 1; i + 1 < image.rank(); ++i)
    layout.axes[kConvAxes + 1 - image.rank() + i] = axis(i);
  return layout;
}

std::array<int64_t, kConvAxes> padding_of(const FusedConv& op, const KernelCall& call) {
  std::array<int64_t, kConvAxes> padding = {};
  for (int i = 0; i < op.window.rank(); ++i) {
    padding[kConvAxes - op.window.rank() + i] = call.parameter(i * Window::kParametersPerAxis + 1);
  }
  return padding;
}

}  // namespace azl::cpu
