// Sampling at points and pooling over regions. Each output pixel is made from a list of weighted
// input pixels, which is worked out once and then applied to all the channels.
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "cpu/copy.h"
#include "cpu/loops.h"
#include "cpu/ops/image/kernels.h"
#include "cpu/ops/image/resize_axis.h"
#include "kernels/dispatch.h"
#include "ops/vision.h"

namespace azl::cpu {
namespace {

using Filter = Sampling::Filter;
using Frame = SamplePoints::Frame;
using Outside = SamplePoints::Outside;

template <class T>
using Tap = kernels::WeightedPixel<T>;

// The taps of a batch of output pixels.
template <class T>
class TapLists {
 public:
  // Begins a pixel with one tap of weight 1.
  void open(int64_t offset) {
    reserve(1);
    taps_[used_] = {offset, 1};
    count_ = 1;
  }

  // Replaces each tap of the open pixel by one for each tap of the next axis.
  void multiply(std::span<const Tap<T>> axis) {
    reserve(count_ * std::ssize(axis));
    Tap<T>* taps = taps_.data() + used_;
    for (int64_t k = std::ssize(axis); k-- > 0;) {
      for (int64_t i = 0; i < count_; ++i) {
        taps[k * count_ + i] = {taps[i].offset + axis[k].offset, taps[i].weight * axis[k].weight};
      }
    }
    count_ *= std::ssize(axis);
  }

  void close() {
    counts_.push_back(count_);
    used_ += count_;
  }

  // A whole pixel at once.
  template <size_t kCount>
  void add(const std::array<Tap<T>, kCount>& taps) {
    reserve(kCount);
    Tap<T>* target = &taps_[used_];
#pragma GCC unroll 4
    for (size_t k = 0; k < kCount; ++k) target[k] = {taps[k].offset, taps[k].weight};
    count_ = kCount;
    close();
  }

  bool is_full() const { return used_ + std::ssize(counts_) >= 1024; }

  // Writes the sums or maxima of the closed pixels, forgets them, and returns the end of the
  // output.
  T* flush(const T* x, int64_t channels, bool maximum, T* y) {
    if constexpr (std::is_same_v<T, float>) {
      const auto& simd = kernels::active<kernels::ResampleKernels>();
      (maximum ? simd.largest_listed : simd.blend_listed)(x, taps_.data(), counts_, channels, y);
    } else {
      apply(x, channels, maximum, y);
    }
    y += std::ssize(counts_) * channels;
    counts_.clear();
    used_ = 0;
    return y;
  }

 private:
  void reserve(int64_t count) {
    if (used_ + count > std::ssize(taps_)) taps_.resize(2 * (used_ + count));
  }

  void apply(const T* x, int64_t channels, bool maximum, T* y) const {
    const Tap<T>* tap = taps_.data();
    for (const int64_t count : counts_) {
      std::fill_n(y, channels, maximum && count > 0 ? -std::numeric_limits<T>::infinity() : 0);
      for (const Tap<T>* end = tap + count; tap != end; ++tap) {
        for (int64_t c = 0; c < channels; ++c) {
          const T term = tap->weight * x[tap->offset + c];
          y[c] = !maximum ? y[c] + term : term > y[c] || std::isnan(term) ? term : y[c];
        }
      }
      y += channels;
    }
  }

  std::vector<Tap<T>> taps_;
  Ints counts_;
  int64_t used_ = 0;
  int64_t count_ = 0;
};

// ---- Points ----

// One axis of the image that is sampled. It is not empty.
template <class T>
class PointAxis {
 public:
  PointAxis(const SamplePoints& op, int64_t size, int64_t stride)
      : op_(op),
        size_(size),
        stride_(stride),
        period_(2 * size - (op.frame == Frame::kEdges ? 0 : 2)) {}

  // Writes up to four taps. NaN gives a tap of weight NaN, or none under kNearest.
  std::span<const Tap<T>> list(T given, Tap<T>* taps) const {
    const T coordinate = bounded(in_pixels(given));
    if (std::isnan(coordinate)) {
      taps[0] = {0, coordinate};
      return {taps, op_.filter == Filter::kNearest ? 0U : 1U};
    }
    auto below = static_cast<int64_t>(coordinate);
    below -= static_cast<T>(below) > coordinate ? 1 : 0;
    const T fraction = coordinate - static_cast<T>(below);
    size_t count = 0;
    const auto add = [&](int64_t index, T weight) {
      if (index < 0 || index >= size_) {
        if (op_.outside == Outside::kZero) return;
        index = brought_inside(index);
      }
      taps[count++] = {index * stride_, weight};
    };
    if (op_.filter == Filter::kLinear) {
      add(below, 1 - fraction);
      add(below + 1, fraction);
    } else if (op_.filter == Filter::kNearest) {
      add(below + (fraction > T{0.5} || (fraction == T{0.5} && below % 2 != 0) ? 1 : 0), 1);
    } else {
      for (int k = -1; k <= 2; ++k) add(below + k, cubic_weight<T>(std::abs(k - fraction), -0.75));
    }
    return {taps, count};
  }

  // The two taps of linear interpolation, if the point lies between two pixels.
  bool list_between(T given, Tap<T>& below, Tap<T>& above) const {
    const T coordinate = in_pixels(given);
    if (!(coordinate >= 0 && coordinate < static_cast<T>(size_ - 1))) return false;
    const auto index = static_cast<int64_t>(coordinate);
    above = {(index + 1) * stride_, coordinate - static_cast<T>(index)};
    below = {index * stride_, 1 - above.weight};
    return true;
  }

 private:
  T in_pixels(T given) const {
    const auto size = static_cast<T>(size_);
    if (op_.frame == Frame::kCentres) return (given + 1) / 2 * (size - 1);
    return op_.frame == Frame::kEdges ? ((given + 1) * size - 1) / 2 : given;
  }

  // A coordinate with the same result that is small enough to become an integer.
  T bounded(T coordinate) const {
    const T margin = op_.frame == Frame::kEdges ? 0.5 : 0;
    const auto last = static_cast<T>(size_ - 1);
    if (coordinate >= -margin && coordinate <= last + margin) return coordinate;
    if (op_.outside == Outside::kZero) return std::clamp<T>(coordinate, -3, 2 * last + 3);
    if (op_.outside == Outside::kBorder || period_ == 0) return std::clamp<T>(coordinate, 0, last);
    return std::fmod(coordinate, static_cast<T>(period_));
  }

  int64_t brought_inside(int64_t index) const {
    if (op_.outside == Outside::kBorder || period_ == 0) return index < 0 ? 0 : size_ - 1;
    const int64_t phase = index - floor_div(index, period_) * period_;
    return phase < size_ ? phase : period_ - phase - (op_.frame == Frame::kEdges ? 1 : 0);
  }

  SamplePoints op_;
  int64_t size_;
  int64_t stride_;
  int64_t period_;
};

// Calls `body(axes, image offset, coordinates, begin, end)` on runs of points of one image.
template <class T, class Body>
void for_points(const KernelCall& call, const SamplePoints& op, const Body& body) {
  const TensorView& x = call.input(0);
  const TensorView& y = call.output();
  const Ints strides = dense_strides(x.dims);
  std::vector<PointAxis<T>> axes;
  for (int i = 1; i + 1 < x.rank(); ++i) axes.emplace_back(op, x.dim(i), strides[i]);
  if (op.frame != Frame::kPixels) std::reverse(axes.begin(), axes.end());
  const DenseInput points(call.input(1), kDTypeOf<T>, call.threads());
  const int64_t grain = grain_for_cost(16 + y.dim(2) / 4);
  call.threads().for_ranges(y.dim(0) * y.dim(1), grain, [&](int64_t begin, int64_t end) {
    for (int64_t image = begin / y.dim(1); begin < end; ++image) {
      const int64_t stop = std::min(end, (image + 1) * y.dim(1));
      body(std::span(axes), image * strides[0], points.as<T>() + begin * axes.size(), begin, stop);
      begin = stop;
    }
  });
}

template <class T>
void copy_nearest(const KernelCall& call, const SamplePoints& op) {
  const int64_t width = byte_size(call.output().dtype);
  const int64_t pixel = call.output().dim(2) * width;
  for_points<T>(call, op, [&](auto axes, int64_t image, const T* point, auto begin, auto end) {
    Tap<T> taps[4] = {};
    for (int64_t i = begin; i < end; ++i) {
      int64_t offset = image;
      bool inside = true;
      for (const PointAxis<T>& axis : axes) {
        inside &= !axis.list(*point++, taps).empty();
        offset += taps[0].offset;
      }
      std::byte* target = call.output().as<std::byte>() + i * pixel;
      if (inside) {
        std::memcpy(target, call.input(0).as<std::byte>() + offset * width, pixel);
      } else {
        std::memset(target, 0, pixel);
      }
    }
  });
}

// The commonest case, a point inside a plane, with no loops. Says whether it applied.
template <class T>
bool add_bilinear(std::span<const PointAxis<T>> axes, const T* point, int64_t image,
                  TapLists<T>& lists) {
  Tap<T> a[2];
  Tap<T> b[2];
  if (!axes[0].list_between(point[0], a[0], a[1]) || !axes[1].list_between(point[1], b[0], b[1])) {
    return false;
  }
  const auto corner = [&](int i, int j) {
    return Tap<T>{image + a[i].offset + b[j].offset, a[i].weight * b[j].weight};
  };
  lists.add(std::array{corner(0, 0), corner(1, 0), corner(0, 1), corner(1, 1)});
  return true;
}

template <class T>
void sample_points(const KernelCall& call, const SamplePoints& op) {
  if (op.filter == Filter::kNearest) return copy_nearest<T>(call, op);
  const DenseInput x(call.input(0), kDTypeOf<T>, call.threads());
  const DenseOutput y(call.output(), kDTypeOf<T>);
  const int64_t channels = call.output().dim(2);
  for_points<T>(call, op, [&](auto axes, int64_t image, const T* point, auto begin, auto end) {
    TapLists<T> lists;
    Tap<T> taps[4];
    T* target = y.as<T>() + begin * channels;
    const bool is_bilinear = op.filter == Filter::kLinear && axes.size() == 2;
    for (int64_t i = begin; i < end; ++i, point += axes.size()) {
      if (!is_bilinear || !add_bilinear<T>(axes, point, image, lists)) {
        lists.open(image);
        for (size_t k = 0; k < axes.size(); ++k) lists.multiply(axes[k].list(point[k], taps));
        lists.close();
      }
      if (lists.is_full() || i + 1 == end) target = lists.flush(x.as<T>(), channels, false, target);
    }
  });
  y.commit();
}

// ---- Regions ----

// One axis of one box.
template <class T>
struct RegionAxis {
  T low;
  T high;
  int64_t bins;
  int64_t size;
  int64_t stride;
};

template <class T>
void list_pixels(const RegionAxis<T>& axis, int64_t bin, std::vector<Tap<T>>& taps) {
  const T start = std::round(axis.low);
  const T extent = std::max<T>(std::round(axis.high) - start + 1, 1) / static_cast<T>(axis.bins);
  const auto inside = [&](T edge) {
    return edge > 0 ? static_cast<int64_t>(std::min<double>(edge, axis.size)) : 0;
  };
  const int64_t end = inside(start + std::ceil(static_cast<T>(bin + 1) * extent));
  for (int64_t i = inside(start + std::floor(static_cast<T>(bin) * extent)); i < end; ++i) {
    taps.push_back({i * axis.stride, 1});
  }
}

// Samples that share a pixel share a tap: its weight is their sum, or for a maximum, two taps hold
// the least and the greatest of their weights, since only those can give the largest product.
template <class T>
void list_samples(const RegionAxis<T>& axis, int64_t bin, const PoolRegions& op,
                  std::vector<Tap<T>>& taps) {
  const T start = axis.low - T(op.half_pixel ? 0.5 : 0);
  const T span = axis.high - T(op.half_pixel ? 0.5 : 0) - start;
  const T extent = (op.half_pixel ? span : std::max<T>(span, 1)) / static_cast<T>(axis.bins);
  const T samples = op.samples > 0 ? static_cast<T>(op.samples) : std::ceil(extent);
  if (samples > PoolRegions::kMostSamples) fail("a box that spans {} pixels is too large", span);
  const bool maximum = op.kind != PoolRegions::Kind::kMeanOfSamples;
  const auto add = [&](int64_t index, T weight) {
    const auto known = std::find_if(taps.rbegin(), taps.rend(),
                                    [&](Tap<T> tap) { return tap.offset == index * axis.stride; });
    if (known == taps.rend()) {
      taps.insert(taps.end(), maximum ? 2 : 1, {index * axis.stride, weight});
    } else if (maximum) {
      known[0].weight = std::max(known[0].weight, weight);
      known[1].weight = std::min(known[1].weight, weight);
    } else {
      known->weight += weight;
    }
  };
  const T share = maximum ? 1 : 1 / samples;
  for (T i = 0; i < samples; ++i) {
    const T position = start + static_cast<T>(bin) * extent + (i + T{0.5}) * extent / samples;
    if (!(position >= -1 && position <= static_cast<T>(axis.size))) {
      if (maximum) add(0, 0);
      continue;
    }
    const T inside = std::clamp<T>(position, 0, static_cast<T>(axis.size - 1));
    const int64_t below = std::min(static_cast<int64_t>(inside), axis.size - 1);
    const T fraction = inside - static_cast<T>(below);
    add(below, (1 - fraction) * share);
    add(std::min(below + 1, axis.size - 1), fraction * share);
  }
}

template <class T>
void list_bins(const RegionAxis<T>& axis, const PoolRegions& op,
               std::vector<std::vector<Tap<T>>>& bins) {
  if (!std::isfinite(axis.high - axis.low)) fail("a box runs from {} to {}", axis.low, axis.high);
  bins.resize(axis.bins);
  for (int64_t bin = 0; bin < axis.bins; ++bin) {
    bins[bin].clear();
    if (op.kind == PoolRegions::Kind::kMaximumOfPixels) {
      list_pixels(axis, bin, bins[bin]);
    } else {
      list_samples(axis, bin, op, bins[bin]);
    }
  }
}

template <class T>
void pool_regions(const KernelCall& call, const PoolRegions& op) {
  const IntSpan dims = call.input(0).dims;
  const Ints strides = dense_strides(dims);
  const DenseInput x(call.input(0), kDTypeOf<T>, call.threads());
  const DenseInput boxes(call.input(1), kDTypeOf<T>, call.threads());
  const DenseOutput y(call.output(), kDTypeOf<T>);
  const int64_t region_size = op.height * op.width * dims[3];
  const bool maximum = op.kind != PoolRegions::Kind::kMeanOfSamples;
  const auto pool_boxes = [&](int64_t begin, int64_t end) {
    TapLists<T> lists;
    std::vector<std::vector<Tap<T>>> rows;
    std::vector<std::vector<Tap<T>>> columns;
    T* target = y.as<T>() + begin * region_size;
    for (int64_t i = begin; i < end; ++i) {
      const T* box = boxes.as<T>() + 4 * i;
      list_bins<T>({box[1] * op.scale, box[3] * op.scale, op.height, dims[1], strides[1]}, op,
                   rows);
      list_bins<T>({box[0] * op.scale, box[2] * op.scale, op.width, dims[2], strides[2]}, op,
                   columns);
      for (const auto& row : rows) {
        for (const auto& column : columns) {
          lists.open(call.input(2).as<int64_t>()[i] * strides[0]);
          lists.multiply(column);
          lists.multiply(row);
          lists.close();
        }
        target = lists.flush(x.as<T>(), dims[3], maximum, target);
      }
    }
  };
  call.threads().for_ranges(call.output().dim(0), grain_for_cost(region_size), pool_boxes);
  y.commit();
}

// An image with no pixels gives zeros. Says whether it did.
bool zero_if_empty(const KernelCall& call) {
  if (call.input(0).count != 0) return false;
  std::memset(call.output().data, 0, byte_size(call.output().dtype, call.output().count));
  return true;
}

}  // namespace

KernelPointer make_sample_points(KernelSetup& setup) {
  return make_kernel([op = setup.op<SamplePoints>()](const KernelCall& call) {
    if (zero_if_empty(call)) return;
    const bool wide =
        call.input(0).dtype == DType::kFloat64 || call.input(1).dtype == DType::kFloat64;
    (wide ? sample_points<double> : sample_points<float>)(call, op);
  });
}

KernelPointer make_pool_regions(KernelSetup& setup) {
  return make_kernel([op = setup.op<PoolRegions>()](const KernelCall& call) {
    if (zero_if_empty(call)) return;
    (call.input(0).dtype == DType::kFloat64 ? pool_regions<double> : pool_regions<float>)(call, op);
  });
}

}  // namespace azl::cpu
