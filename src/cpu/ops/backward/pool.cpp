// The gradient of a pool that takes maxima. Windows may overlap, so a task is a whole image.
#include <algorithm>

#include "cpu/loops.h"
#include "cpu/ops/backward/kernels.h"
#include "kernels/backward.h"
#include "kernels/dispatch.h"
#include "ops/backward.h"

namespace azl::cpu {
namespace {

// For each window along one axis, the offsets of its taps that are not padding.
std::vector<Ints> taps_along(const KernelCall& call, const Window& window, int axis) {
  const TensorView& x = call.input(0);
  const WindowAxis& steps = window.axes[axis];
  const int64_t taps = call.parameter(axis * Window::kParametersPerAxis);
  const int64_t before = call.parameter(axis * Window::kParametersPerAxis + 1);
  const int64_t stride = product(x.dims.subspan(axis + 2));
  std::vector<Ints> windows(call.input(1).dim(axis + 1));
  for (int64_t i = 0; i < std::ssize(windows); ++i) {
    const int64_t start = i * steps.stride - before;
    for (int64_t tap = ceil_div(std::max<int64_t>(-start, 0), steps.dilation);
         tap < taps && start + tap * steps.dilation < x.dim(axis + 1); ++tap) {
      windows[i].push_back((start + tap * steps.dilation) * stride);
    }
  }
  return windows;
}

// Each sum of an outer and an inner offset, in row-major order.
void cross(const Ints& outer, const Ints& inner, Ints& sums) {
  sums.resize(outer.size() * inner.size());
  auto next = sums.begin();
  for (const int64_t first : outer) {
    for (const int64_t second : inner) *next++ = first + second;
  }
}

void run_max_pool_gradient(const Window& window, const KernelCall& call) {
  const TensorView& x = call.input(0);
  const TensorView& gradient = call.input(1);
  std::vector<std::vector<Ints>> taps;
  for (int axis = 0; axis < window.rank(); ++axis) taps.push_back(taps_along(call, window, axis));
  const IntSpan rows = gradient.dims.subspan(1, window.rank() - 1);
  const int64_t channels = x.dim(-1);
  const int64_t size = x.count / x.dim(0);
  const auto add_at_maxima = kernels::active<kernels::BackwardKernels>().add_at_maxima;
  call.threads().for_each(x.dim(0), [&](int64_t image) {
    float* of_x = call.output().as<float>() + image * size;
    std::fill_n(of_x, size, 0.0F);
    if (gradient.count == 0) return;
    const float* next = gradient.as<float>() + image * (gradient.count / x.dim(0));
    Ints outer;
    Ints offsets;
    Odometer row(rows, 0);
    for (int64_t left = product(rows); left > 0; --left, row.advance()) {
      outer = {0};
      for (size_t axis = 0; axis < rows.size(); ++axis) {
        cross(outer, taps[axis][row[axis]], offsets);
        outer.swap(offsets);
      }
      for (const Ints& inner : taps.back()) {
        cross(outer, inner, offsets);
        add_at_maxima(x.as<float>() + image * size, offsets, next, channels, of_x);
        next += channels;
      }
    }
  });
}

}  // namespace

KernelPointer make_max_pool_gradient(KernelSetup& setup) {
  return make_kernel([window = setup.op<MaxPoolGradient>().window](const KernelCall& call) {
    run_max_pool_gradient(window, call);
  });
}

}  // namespace azl::cpu
