// Interpolation is separable, and is done one output row at a time, where a row is the last resized
// axis with all that follows it. The input rows that the earlier axes pick are blended into one,
// which is still in the cache when it is resampled along the row.
#include "ops/resize.h"

#include <cmath>
#include <type_traits>

#include "cpu/copy.h"
#include "cpu/loops.h"
#include "cpu/ops/image/kernels.h"
#include "cpu/ops/image/resize_axis.h"
#include "kernels/dispatch.h"
#include "tensor/convert.h"

namespace azl::cpu {
namespace {

using kernels::ResampleKernels;
using kernels::Taps;

std::vector<ResizeAxis> read_axes(const KernelCall& call, IntSpan resized) {
  const TensorView& x = call.input(0);
  if (x.count == 0) fail("cannot resize {} to {}: it is empty", x, call.output());
  std::vector<ResizeAxis> axes(x.rank());
  for (int i = 0; i < x.rank(); ++i) axes[i] = {x.dim(i), call.output().dim(i)};
  for (size_t i = 0; i < resized.size(); ++i) {
    ResizeAxis& axis = axes[resized[i]];
    if (call.has_input(1)) {
      axis.scale = call.input(1).as<double>()[i];
      if (!std::isfinite(axis.scale) || axis.scale * static_cast<double>(axis.inputs) < 0.25) {
        fail("the scale {} does not take {} to {}", axis.scale, x, call.output());
      }
    }
    if (call.has_input(2)) {
      axis.start = call.input(2).as<double>()[i];
      axis.end = call.input(2).as<double>()[resized.size() + i];
    }
  }
  return axes;
}

void resize_nearest(const KernelCall& call, std::span<const ResizeAxis> axes,
                    const Sampling& sampling) {
  std::vector<AxisMap> maps;
  for (const ResizeAxis& axis : axes) maps.push_back(nearest_map(axis, sampling));
  const DType dtype = call.output().dtype;
  std::array<std::byte, 16> filler{};
  if (is_numeric(dtype) || dtype == DType::kBool) {
    convert(DType::kFloat32, &sampling.extrapolation, dtype, filler.data(), 1);
  }
  remap(call.input(0), call.output(), maps, filler.data(), call.threads());
}

template <class T>
void blend_rows(const T* const* rows, const T* weights, int64_t count, T* y, int64_t size) {
  if constexpr (std::is_same_v<T, float>) {
    kernels::active<ResampleKernels>().blend_rows(rows, weights, count, y, size);
  } else {
    std::fill_n(y, size, 0);
    for (int64_t k = 0; k < count; ++k) {
      for (int64_t i = 0; i < size; ++i) y[i] += weights[k] * rows[k][i];
    }
  }
}

// Resamples rows of pixels. Pixels too small to fill a vector are gathered element by element.
template <class T>
class RowFilter {
 public:
  RowFilter(const AxisFilter& filter, int64_t channels, int64_t row_size, T extrapolation)
      : filter_(&filter), channels_(channels), extrapolation_(extrapolation) {
    for (int64_t i = 0; i < std::ssize(filter.taps); ++i) {
      if (filter.taps[i].count == 0) outside_.push_back(i);
    }
    if (std::is_same_v<T, float> && channels <= 2 && row_size <= INT32_MAX) {
      list_elements();
    } else {
      weights_.assign(filter.weights.begin(), filter.weights.end());
    }
  }

  void apply(const T* x, T* y) const {
    blend(x, y);
    for (const int64_t i : outside_) std::fill_n(y + i * channels_, channels_, extrapolation_);
  }

 private:
  void list_elements() {
    const int64_t size = std::ssize(filter_->taps) * channels_;
    offsets_.resize(size * filter_->width);
    weights_.resize(size * filter_->width);
    for (int64_t i = 0; i < std::ssize(filter_->taps); ++i) {
      const Taps taps = filter_->taps[i];
      for (int64_t k = 0; k < taps.count; ++k) {
        for (int64_t c = 0; c < channels_; ++c) {
          const int64_t at = k * size + i * channels_ + c;
          offsets_[at] = static_cast<int32_t>((taps.first + k) * channels_ + c);
          weights_[at] = static_cast<T>(filter_->weights[i * filter_->width + k]);
        }
      }
    }
  }

  void blend(const float* x, float* y) const {
    const auto& simd = kernels::active<ResampleKernels>();
    if (offsets_.empty()) {
      simd.blend_pixels(x, filter_->taps, weights_.data(), filter_->width, channels_, y);
    } else {
      simd.blend_gathered(x, offsets_.data(), weights_.data(), filter_->width, y,
                          std::ssize(filter_->taps) * channels_);
    }
  }

  void blend(const double* x, double* y) const {
    const T* weights = weights_.data();
    for (const auto [first, count] : filter_->taps) {
      for (int64_t c = 0; c < channels_; ++c) {
        double total = 0;
        for (int64_t k = 0; k < count; ++k) total += weights[k] * x[(first + k) * channels_ + c];
        *y++ = total;
      }
      weights += filter_->width;
    }
  }

  const AxisFilter* filter_;
  int64_t channels_;
  T extrapolation_;
  Ints outside_;
  std::vector<int32_t> offsets_;
  std::vector<T> weights_;
};

// The input rows that make one output row. There are none if it is extrapolated.
template <class T>
struct RowBlend {
  std::vector<const T*> rows;
  std::vector<T> weights;

  // An axis that is not resized has an empty filter.
  void list(const T* x, IntSpan strides, std::span<const AxisFilter> filters,
            const Odometer& position) {
    rows.assign(1, x);
    weights.assign(1, 1);
    for (size_t axis = 0; axis < filters.size(); ++axis) {
      const AxisFilter& filter = filters[axis];
      const int64_t i = position[axis];
      if (filter.taps.empty()) {
        for (const T*& row : rows) row += i * strides[axis];
      } else {
        multiply(filter.taps[i], &filter.weights[i * filter.width], strides[axis]);
      }
    }
  }

  void multiply(Taps taps, const double* factors, int64_t stride) {
    const int64_t known = std::ssize(rows);
    rows.resize(known * taps.count);
    weights.resize(rows.size());
    for (int64_t k = taps.count; k-- > 0;) {
      for (int64_t i = 0; i < known; ++i) {
        rows[k * known + i] = rows[i] + (taps.first + k) * stride;
        weights[k * known + i] = static_cast<T>(weights[i] * factors[k]);
      }
    }
  }
};

// `axes` ends with the last that is resized.
template <class T>
void interpolate(const KernelCall& call, std::span<const ResizeAxis> axes,
                 const Sampling& sampling) {
  const size_t last = axes.size() - 1;
  std::vector<AxisFilter> filters(axes.size());
  for (size_t i = 0; i <= last; ++i) {
    if (!axes[i].is_identity()) filters[i] = interpolation_filter(axes[i], sampling);
  }
  const Ints strides = dense_strides(call.input(0).dims);
  const int64_t input_size = axes[last].inputs * strides[last];
  const int64_t output_size = axes[last].outputs * strides[last];
  const RowFilter<T> row_filter(filters[last], strides[last], input_size, sampling.extrapolation);
  const DenseInput x(call.input(0), kDTypeOf<T>, call.threads());
  const DenseOutput y(call.output(), kDTypeOf<T>);
  const IntSpan row_dims = call.output().dims.first(last);
  const int64_t grain = grain_for_cost(32 + (input_size + output_size) / 2);
  call.threads().for_ranges(product(row_dims), grain, [&](int64_t begin, int64_t end) {
    const Scratch blended(input_size * sizeof(T));
    RowBlend<T> blend;
    Odometer position(row_dims, begin);
    for (int64_t row = begin; row < end; ++row, position.advance()) {
      T* target = y.as<T>() + row * output_size;
      blend.list(x.as<T>(), strides, std::span(filters).first(last), position);
      if (blend.rows.empty()) {
        std::fill_n(target, output_size, sampling.extrapolation);
      } else if (blend.rows.size() == 1) {
        row_filter.apply(blend.rows[0], target);
      } else {
        blend_rows(blend.rows.data(), blend.weights.data(), std::ssize(blend.rows), blended.as<T>(),
                   input_size);
        row_filter.apply(blended.as<T>(), target);
      }
    }
  });
  y.commit();
}

}  // namespace

KernelPointer make_resize(KernelSetup& setup) {
  return make_kernel([op = setup.op<Resize>()](const KernelCall& call) {
    std::vector<ResizeAxis> axes = read_axes(call, op.axes);
    if (op.sampling.filter == Sampling::Filter::kNearest) {
      return resize_nearest(call, axes, op.sampling);
    }
    while (!axes.empty() && axes.back().is_identity()) axes.pop_back();
    if (axes.empty()) return copy_elements(call.input(0), call.output(), call.threads());
    if (call.output().dtype == DType::kFloat64) return interpolate<double>(call, axes, op.sampling);
    interpolate<float>(call, axes, op.sampling);
  });
}

}  // namespace azl::cpu
