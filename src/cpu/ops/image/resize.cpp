// Interpolation is separable, and is done one output row at a time, where a row is the last resized
// axis with all that follows it. The input rows that the earlier axes pick are blended into one,
// which is still in the cache when it is resampled along the row.
#include "ops/resize.h"

#include <cmath>
#include <type_traits>

#include "cpu/latest.h"
#include "cpu/loops.h"
#include "cpu/ops/image/kernels.h"
#include "cpu/ops/image/resize_axis.h"
#include "kernels/cast.h"
#include "kernels/dispatch.h"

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

using Axes = std::vector<ResizeAxis>;

class NearestKernel final : public Kernel {
 public:
  explicit NearestKernel(const Resize& op) : resized_(op.axes), sampling_(op.sampling) {}

  void run(const KernelCall& call) const override {
    const Axes axes = read_axes(call, resized_);
    const auto plan = plans_.get(axes, [&] { return make_plan(call, axes); });
    plan->copy(call.input(0), call.output(), call.threads());
  }

 private:
  Remap make_plan(const KernelCall& call, const Axes& axes) const {
    std::vector<AxisMap> maps;
    for (const ResizeAxis& axis : axes) maps.push_back(nearest_map(axis, sampling_));
    const DType dtype = call.output().dtype;
    std::array<std::byte, 16> filler{};
    if (is_numeric(dtype) || dtype == DType::kBool) {
      convert(DType::kFloat32, &sampling_.extrapolation, dtype, filler.data(), 1);
    }
    return {call.input(0), call.output(), std::move(maps), filler.data()};
  }

  Ints resized_;
  Sampling sampling_;
  Latest<Axes, Remap> plans_;
};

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
  RowFilter(const AxisFilter& filter, int64_t channels, int64_t input_size, T extrapolation)
      : width_(filter.width),
        channels_(channels),
        input_size_(input_size),
        extrapolation_(extrapolation) {
    for (int64_t i = 0; i < std::ssize(filter.taps); ++i) {
      if (filter.taps[i].count == 0) outside_.push_back(i);
    }
    if (std::is_same_v<T, float> && channels <= 2 && input_size <= INT32_MAX) {
      list_elements(filter);
    } else {
      taps_ = filter.taps;
      weights_.assign(filter.weights.begin(), filter.weights.end());
    }
  }

  void apply(const T* x, T* y) const {
    blend(x, y);
    for (const int64_t i : outside_) std::fill_n(y + i * channels_, channels_, extrapolation_);
  }

 private:
  // An unused tap repeats the last offset, so that neighbouring offsets stay close.
  void list_elements(const AxisFilter& filter) {
    offsets_.reserve(filter.weights.size() * channels_);
    weights_.reserve(filter.weights.size() * channels_);
    for (int64_t k = 0; k < width_; ++k) {
      for (int64_t i = 0; i < std::ssize(filter.taps); ++i) {
        const Taps taps = filter.taps[i];
        const int64_t pixel = taps.first + std::max<int64_t>(std::min(k, taps.count - 1), 0);
        for (int64_t c = 0; c < channels_; ++c) {
          offsets_.push_back(static_cast<int32_t>(pixel * channels_ + c));
          weights_.push_back(static_cast<T>(filter.weights[i * width_ + k]));
        }
      }
    }
  }

  void blend(const float* x, float* y) const {
    const auto& simd = kernels::active<ResampleKernels>();
    if (offsets_.empty()) {
      simd.blend_pixels(x, taps_, weights_.data(), width_, channels_, y);
    } else {
      simd.blend_gathered({x, x + input_size_}, offsets_.data(), weights_.data(), width_, y,
                          std::ssize(offsets_) / width_);
    }
  }

  void blend(const double* x, double* y) const {
    const T* weights = weights_.data();
    for (const auto [first, count] : taps_) {
      for (int64_t c = 0; c < channels_; ++c) {
        double total = 0;
        for (int64_t k = 0; k < count; ++k) total += weights[k] * x[(first + k) * channels_ + c];
        *y++ = total;
      }
      weights += width_;
    }
  }

  int64_t width_;
  int64_t channels_;
  int64_t input_size_;
  T extrapolation_;
  Ints outside_;
  std::vector<Taps> taps_;
  std::vector<int32_t> offsets_;
  std::vector<T> weights_;
};

// The input rows that make one output row.
template <class T>
class RowBlend {
 public:
  // An axis that is not resized has an empty filter.
  RowBlend(const TensorView& x, std::span<const AxisFilter> filters)
      : x_(&x),
        filters_(filters),
        strides_(dense_strides(x.dims)),
        size_(product(x.dims.subspan(filters.size()))),
        blended_(size_ * sizeof(T)) {}

  // The blend of the rows, which lasts until the next call. Null if it is extrapolated.
  const T* blend(const Odometer& position) {
    list(position);
    if (offsets_.empty()) return nullptr;
    find_rows();
    if (rows_.size() == 1) return rows_[0];
    blend_rows(rows_.data(), weights_.data(), std::ssize(rows_), blended_.as<T>(), size_);
    return blended_.as<T>();
  }

 private:
  void list(const Odometer& position) {
    offsets_.assign(1, 0);
    weights_.assign(1, 1);
    for (size_t axis = 0; axis < filters_.size(); ++axis) {
      const AxisFilter& filter = filters_[axis];
      const int64_t i = position[axis];
      if (filter.taps.empty()) {
        for (int64_t& offset : offsets_) offset += i * strides_[axis];
      } else {
        multiply(filter.taps[i], &filter.weights[i * filter.width], strides_[axis]);
      }
    }
  }

  void multiply(Taps taps, const double* factors, int64_t stride) {
    const int64_t known = std::ssize(offsets_);
    offsets_.resize(std::max(known, known * taps.count));
    weights_.resize(offsets_.size());
    for (int64_t k = taps.count; k-- > 0;) {
      for (int64_t i = 0; i < known; ++i) {
        offsets_[k * known + i] = offsets_[i] + (taps.first + k) * stride;
        weights_[k * known + i] = static_cast<T>(weights_[i] * factors[k]);
      }
    }
    if (taps.count == 0) offsets_.clear();
  }

  // Rows of another type are converted as they are needed, since shrinking skips most.
  void find_rows() {
    rows_.clear();
    if (x_->dtype == kDTypeOf<T>) {
      for (const int64_t offset : offsets_) rows_.push_back(x_->as<T>() + offset);
      return;
    }
    converted_.resize(std::max<size_t>(converted_.size(), offsets_.size() * size_));
    for (const int64_t offset : offsets_) {
      T* row = &converted_[rows_.size() * size_];
      const std::byte* source = x_->as<std::byte>() + byte_size(x_->dtype, offset);
      kernels::cast(x_->dtype, source, kDTypeOf<T>, row, size_);
      rows_.push_back(row);
    }
  }

  const TensorView* x_;
  std::span<const AxisFilter> filters_;
  Ints strides_;
  int64_t size_;
  Scratch blended_;
  Ints offsets_;
  std::vector<T> weights_;
  std::vector<const T*> rows_;
  std::vector<T> converted_;
};

template <class T>
class InterpolationKernel final : public Kernel {
 public:
  explicit InterpolationKernel(const Resize& op) : resized_(op.axes), sampling_(op.sampling) {}

  void run(const KernelCall& call) const override {
    const TensorView& x = call.input(0);
    const TensorView& y = call.output();
    const Axes axes = read_axes(call, resized_);
    size_t used = axes.size();
    while (used > 0 && axes[used - 1].is_identity()) --used;
    if (used == 0) return kernels::cast(x.dtype, x.data, y.dtype, y.data, y.count);
    const auto plan = plans_.get(axes, [&] { return make_plan(x, axes, used - 1); });
    const int64_t rows = product(y.dims.first(used - 1));
    const int64_t grain = grain_for_cost(32 + std::max(x.count, y.count) / rows / 4);
    call.threads().for_ranges(
        rows, grain, [&](int64_t begin, int64_t end) { resize_rows(*plan, x, y, begin, end); });
  }

 private:
  struct Plan {
    std::vector<AxisFilter> leading;
    RowFilter<T> last;
  };

  Plan make_plan(const TensorView& x, const Axes& axes, size_t last) const {
    std::vector<AxisFilter> leading(last);
    for (size_t i = 0; i < last; ++i) {
      if (!axes[i].is_identity()) leading[i] = interpolation_filter(axes[i], sampling_);
    }
    return {std::move(leading),
            {interpolation_filter(axes[last], sampling_), product(x.dims.subspan(last + 1)),
             product(x.dims.subspan(last)), sampling_.extrapolation}};
  }

  void resize_rows(const Plan& plan, const TensorView& x, const TensorView& y, int64_t begin,
                   int64_t end) const {
    const int64_t size = product(y.dims.subspan(plan.leading.size()));
    const int64_t bytes = byte_size(y.dtype, size);
    const bool converts = y.dtype != kDTypeOf<T>;
    const Scratch staging(converts ? size * sizeof(T) : 0);
    RowBlend<T> rows(x, plan.leading);
    Odometer position(y.dims.first(plan.leading.size()), begin);
    for (int64_t row = begin; row < end; ++row, position.advance()) {
      T* target = converts ? staging.as<T>() : y.as<T>() + row * size;
      if (const T* blended = rows.blend(position)) {
        plan.last.apply(blended, target);
      } else {
        std::fill_n(target, size, sampling_.extrapolation);
      }
      if (converts)
        kernels::cast(kDTypeOf<T>, target, y.dtype, y.as<std::byte>() + row * bytes, size);
    }
  }

  Ints resized_;
  Sampling sampling_;
  Latest<Axes, Plan> plans_;
};

}  // namespace

KernelPointer make_resize(KernelSetup& setup) {
  const auto& op = setup.op<Resize>();
  if (op.sampling.filter == Sampling::Filter::kNearest) return std::make_unique<NearestKernel>(op);
  if (setup.node().output().dtype() == DType::kFloat64) {
    return std::make_unique<InterpolationKernel<double>>(op);
  }
  return std::make_unique<InterpolationKernel<float>>(op);
}

}  // namespace azl::cpu
