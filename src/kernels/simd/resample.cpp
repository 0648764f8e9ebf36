// Pools and blends keep four vectors of outputs in registers while they run through their taps,
// which hides the latency of each accumulation and stores each output once.
#include "kernels/resample.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "base/integers.h"
#include "base/memory.h"
#include "kernels/simd/math.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {
namespace {

// Covers `size` outputs. `visit(add)` calls `add(source, weight)` for each tap; `combine` folds a
// tap into a total, and `finish` turns a total into an output.
template <class Tag, class Visit, class Combine, class Finish>
HWY_INLINE void accumulate(Tag tag, hn::Vec<Tag> start, const Visit& visit, const Combine& combine,
                           const Finish& finish, hn::TFromD<Tag>* y, int64_t size) {
  constexpr int64_t kStep = hn::MaxLanes(Tag());
  int64_t i = 0;
  for (; i + 4 * kStep <= size; i += 4 * kStep) {
    auto a = start;
    auto b = start;
    auto c = start;
    auto d = start;
    visit([&](const auto* source, float weight) HWY_ATTR {
      a = combine(a, hn::LoadU(tag, source + i), weight);
      b = combine(b, hn::LoadU(tag, source + i + kStep), weight);
      c = combine(c, hn::LoadU(tag, source + i + 2 * kStep), weight);
      d = combine(d, hn::LoadU(tag, source + i + 3 * kStep), weight);
    });
    hn::StoreU(finish(a), tag, y + i);
    hn::StoreU(finish(b), tag, y + i + kStep);
    hn::StoreU(finish(c), tag, y + i + 2 * kStep);
    hn::StoreU(finish(d), tag, y + i + 3 * kStep);
  }
  for (; i + kStep <= size; i += kStep) {
    auto total = start;
    visit([&](const auto* source, float weight)
              HWY_ATTR { total = combine(total, hn::LoadU(tag, source + i), weight); });
    hn::StoreU(finish(total), tag, y + i);
  }
  if (i == size) return;
  auto total = start;
  visit([&](const auto* source, float weight)
            HWY_ATTR { total = combine(total, load_partial(tag, source + i, size - i), weight); });
  store_partial(finish(total), tag, y + i, size - i);
}

// Pools `size` successive elements, the first of whose taps is at `offset`.
template <class T, bool kSum>
HWY_FLATTEN void pool_elements(const PoolRow<T>& row, const PoolSpan& span, int64_t offset, T* y,
                               int64_t size) {
  using Vector = hn::Vec<hn::ScalableTag<T>>;
  using Limits = std::numeric_limits<T>;
  const hn::ScalableTag<T> tag;
  const auto visit = [offset, rows = row.rows, taps = span.taps,
                      stride = row.tap_stride](const auto& add) HWY_ATTR {
    for (const T* source : rows) {
      for (int64_t k = 0; k < taps; ++k) add(source + offset + k * stride, 1);
    }
  };
  const auto combine = [](Vector total, Vector x, float /*weight*/) HWY_ATTR {
    if constexpr (kSum) {
      return hn::Add(total, x);
    } else if constexpr (Limits::has_infinity) {
      return maximum(total, x);
    } else {
      return hn::Max(total, x);
    }
  };
  const auto divisor = static_cast<float>(row.divisor * static_cast<double>(span.divisor));
  const auto finish = [=](Vector total) HWY_ATTR {
    if constexpr (kSum) {
      return divisor == 1 ? total : hn::Div(total, splat(divisor));
    } else {
      return total;
    }
  };
  constexpr T kLowest = Limits::has_infinity ? -Limits::infinity() : Limits::min();
  accumulate(tag, hn::Set(tag, kSum ? T{0} : kLowest), visit, combine, finish, y, size);
}

// Where several pixels begin within one vector, it pays to pool at every position and keep a few.
template <class T, bool kSum>
void pool_close_pixels(const PoolRow<T>& row, const PoolSpan& span, T* y) {
  constexpr int64_t kRoom = 1024;
  T dense[kRoom];
  const int64_t stride = row.pixel_stride;
  const int64_t channels = row.channels;
  for (int64_t first = 0; first < span.pixels; first += kRoom / stride) {
    const int64_t pixels = std::min(kRoom / stride, span.pixels - first);
    pool_elements<T, kSum>(row, span, span.offset + first * stride, dense,
                           (pixels - 1) * stride + channels);
    for (int64_t c = 0; c < channels; ++c) {
      for (int64_t p = 0; p < pixels; ++p) y[(first + p) * channels + c] = dense[p * stride + c];
    }
  }
}

template <class T, bool kSum>
void pool(const PoolRow<T>& row) {
  constexpr int64_t kClose = hn::MaxLanes(hn::ScalableTag<T>()) / 2;
  T* y = row.y;
  for (const PoolSpan& span : row.spans) {
    if (row.pixel_stride == row.channels) {
      pool_elements<T, kSum>(row, span, span.offset, y, span.pixels * row.channels);
    } else if (row.pixel_stride <= kClose) {
      pool_close_pixels<T, kSum>(row, span, y);
    } else {
      for (int64_t p = 0; p < span.pixels; ++p) {
        pool_elements<T, kSum>(row, span, span.offset + p * row.pixel_stride, y + p * row.channels,
                               row.channels);
      }
    }
    y += span.pixels * row.channels;
  }
}

constexpr int64_t kBlockFloats = 2048;

// Every `stride`th element, where that is 1 or 2.
HWY_INLINE Floats load_spaced(const float* source, [[maybe_unused]] int64_t stride) {
#if HWY_TARGET != HWY_SCALAR
  if (stride == 2) return hn::ConcatEven(FloatTag(), load(source + kLanes), load(source));
#endif
  return load(source);
}

template <bool kSum>
constexpr float kNothing = kSum ? 0 : -kInfinity;

// y[i] is the sum, or the largest, of x[i + k * step] for each k below `count`.
template <bool kSum>
HWY_INLINE void reduce_spaced(const float* x, int64_t count, int64_t step, float* y, int64_t size) {
  const auto visit = [=](const auto& add) HWY_ATTR {
    for (int64_t k = 0; k < count; ++k) add(x + k * step, 1);
  };
  const auto combine = [](Floats total, Floats values, float /*weight*/) HWY_ATTR {
    return kSum ? hn::Add(total, values) : maximum(total, values);
  };
  const auto unchanged = [](Floats total) HWY_ATTR { return total; };
  accumulate(FloatTag(), splat(kNothing<kSum>), visit, combine, unchanged, y, size);
}

// Stores the outputs of a row from `column` on.
template <bool kSum>
HWY_INLINE void store_pooled(Floats total, const PoolPlane& plane, int64_t row, int64_t column) {
  const int64_t width = std::ssize(plane.column_divisors);
  const Floats divisor = splat(static_cast<float>(plane.rows[row].divisor));
  const float* divisors = &plane.column_divisors[column];
  float* y = plane.y + row * width + column;
  const int64_t lanes = width - column;
  if (lanes >= kLanes) {
    return store(kSum ? hn::Div(total, hn::Mul(divisor, load(divisors))) : total, y);
  }
  if (kSum) total = hn::Div(total, hn::Mul(divisor, load_partial_or(splat(1), divisors, lanes)));
  store_partial(total, y, lanes);
}

// Reduces the input rows under each of `rows`. Those whose windows lie one row apart go together.
template <bool kSum>
HWY_INLINE void reduce_rows(const PoolPlane& plane, std::span<const PoolReach> rows, float* y) {
  const int64_t width = plane.input_width;
  const auto follows = [&](size_t i) {
    return rows[i].count == rows[i - 1].count && rows[i].first == rows[i - 1].first + 1;
  };
  for (size_t begin = 0, end = 1; begin < rows.size(); begin = end++) {
    while (end < rows.size() && follows(end)) ++end;
    reduce_spaced<kSum>(plane.x + rows[begin].first * width, rows[begin].count, width,
                        y + begin * width, static_cast<int64_t>(end - begin) * width);
  }
}

// Short rows would leave many lanes empty at every tap. So both passes run over a block of rows as
// one array, with a copy between them that adds the padding. The windows are one column apart.
template <bool kSum>
HWY_FLATTEN void pool_short_rows(const PoolPlane& shared) {
  const PoolPlane plane = shared;  // A copy that no store can alias.
  const int64_t width = std::ssize(plane.column_divisors);
  const int64_t length = width + plane.size - 1;
  const int64_t before = std::min(plane.before, length);
  const int64_t inputs = std::min(plane.input_width, length - before);
  const int64_t longest = std::max(length, plane.input_width);
  const int64_t block = std::min(ceil_div(kBlockFloats, longest), std::ssize(plane.rows));
  const int64_t room = round_up(block * longest, kLanes) + kLanes;
  const Scratch memory(2 * room * sizeof(float));
  float* lines = memory.as<float>();
  float* totals = lines + room;
  for (int64_t i = 0; i < room; i += kLanes) store(splat(kNothing<kSum>), lines + i);
  for (int64_t first = 0; first < std::ssize(plane.rows); first += block) {
    const int64_t count = std::min(block, std::ssize(plane.rows) - first);
    reduce_rows<kSum>(plane, plane.rows.subspan(first, count), totals);
    for (int64_t column = 0; column < inputs; column += kLanes) {
      const int64_t lanes = std::min<int64_t>(kLanes, inputs - column);
      for (int64_t row = 0; row < count; ++row) {
        store_partial(load(totals + row * plane.input_width + column),
                      lines + row * length + before + column, lanes);
      }
    }
    reduce_spaced<kSum>(lines, plane.size, 1, totals, (count - 1) * length + width);
    for (int64_t column = 0; column < width; column += kLanes) {
      for (int64_t row = 0; row < count; ++row) {
        store_pooled<kSum>(load(totals + row * length + column), plane, first + row, column);
      }
    }
  }
}

// The input rows under each output row are reduced to one padded line, and then the windows along
// it. Several lines are made first, as a load that straddles two recent stores would wait for them.
template <bool kSum>
HWY_FLATTEN void pool_long_rows(const PoolPlane& shared) {
  const PoolPlane plane = shared;  // A copy that no store can alias.
  const int64_t width = std::ssize(plane.column_divisors);
  const int64_t length = round_up(round_up(width, kLanes) * plane.stride + plane.size, kLanes);
  const int64_t block = std::min(ceil_div(kBlockFloats, length), std::ssize(plane.rows));
  const int64_t before = std::min(plane.before, length);
  const int64_t inputs = std::min(plane.input_width, length - before);
  const Scratch memory(block * length * sizeof(float));
  float* lines = memory.as<float>();
  for (int64_t i = 0; i < block * length; i += kLanes) store(splat(kNothing<kSum>), lines + i);
  for (int64_t first = 0; first < std::ssize(plane.rows); first += block) {
    const int64_t count = std::min(block, std::ssize(plane.rows) - first);
    for (int64_t row = 0; row < count; ++row) {
      const PoolReach reach = plane.rows[first + row];
      reduce_spaced<kSum>(plane.x + reach.first * plane.input_width, reach.count, plane.input_width,
                          lines + row * length + before, inputs);
    }
    for (int64_t row = 0; row < count; ++row) {
      for (int64_t column = 0; column < width; column += kLanes) {
        const float* taps = lines + row * length + column * plane.stride;
        Floats total = load_spaced(taps, plane.stride);
        for (int64_t k = 1; k < plane.size; ++k) {
          const Floats x = load_spaced(taps + k, plane.stride);
          total = kSum ? hn::Add(total, x) : maximum(total, x);
        }
        store_pooled<kSum>(total, plane, first + row, column);
      }
    }
  }
}

template <bool kSum>
void pool_plane(const PoolPlane& plane) {
  constexpr int64_t kLongestShortRow = 32;
  const bool is_short = plane.stride == 1 && plane.input_width <= kLongestShortRow;
  (is_short ? pool_short_rows<kSum> : pool_long_rows<kSum>)(plane);
}

// The sum of `term(pixel)` over the pixels, in four independent chains.
template <class Term>
HWY_INLINE Floats sum_over(int64_t pixels, const Term& term) {
  Floats a = splat(0);
  Floats b = a;
  Floats c = a;
  Floats d = a;
  int64_t pixel = 0;
  for (; pixel + 4 <= pixels; pixel += 4) {
    a = hn::Add(a, term(pixel));
    b = hn::Add(b, term(pixel + 1));
    c = hn::Add(c, term(pixel + 2));
    d = hn::Add(d, term(pixel + 3));
  }
  for (; pixel < pixels; ++pixel) a = hn::Add(a, term(pixel));
  return hn::Add(hn::Add(a, b), hn::Add(c, d));
}

HWY_FLATTEN void moments(const float* x, int64_t pixels, int64_t channels, float* means,
                         float* squares) {
  for (int64_t at = 0; at < channels; at += kLanes) {
    const int64_t lanes = std::min<int64_t>(kLanes, channels - at);
    const auto read = [&](int64_t pixel) HWY_ATTR {
      const float* source = x + pixel * channels + at;
      return lanes == kLanes ? load(source) : load_partial(source, lanes);
    };
    const Floats mean = hn::Div(sum_over(pixels, read), splat(static_cast<float>(pixels)));
    const Floats total = sum_over(pixels, [&](int64_t pixel) HWY_ATTR {
      const Floats distance = hn::Sub(read(pixel), mean);
      return hn::Mul(distance, distance);
    });
    store_partial(mean, means + at, lanes);
    store_partial(total, squares + at, lanes);
  }
}

template <class Visit>
HWY_INLINE void blend(const Visit& visit, float* y, int64_t size) {
  const auto combine = [](Floats total, Floats x, float weight)
                           HWY_ATTR { return hn::MulAdd(x, splat(weight), total); };
  const auto finish = [](Floats total) HWY_ATTR { return total; };
  accumulate(FloatTag(), splat(0), visit, combine, finish, y, size);
}

HWY_FLATTEN void blend_rows(const float* const* rows, const float* weights, int64_t count, float* y,
                            int64_t size) {
  const auto visit = [=](const auto& add) HWY_ATTR {
    for (int64_t k = 0; k < count; ++k) add(rows[k], weights[k]);
  };
  blend(visit, y, size);
}

HWY_FLATTEN void blend_pixels(const float* x, std::span<const Taps> taps, const float* weights,
                              int64_t width, int64_t channels, float* y) {
  for (const Taps pixel : taps) {
    const auto visit = [=](const auto& add) HWY_ATTR {
      for (int64_t k = 0; k < pixel.count; ++k) add(x + (pixel.first + k) * channels, weights[k]);
    };
    blend(visit, y, channels);
    weights += width;
    y += channels;
  }
}

template <bool kLargest>
HWY_FLATTEN void combine_listed(const float* x, const WeightedPixel<float>* pixels,
                                std::span<const int64_t> counts, int64_t channels, float* y) {
  const auto larger = [](Floats total, Floats values, float weight)
                          HWY_ATTR { return maximum(total, hn::Mul(values, splat(weight))); };
  const auto finish = [](Floats total) HWY_ATTR { return total; };
  for (const int64_t count : counts) {
    const auto visit = [=](const auto& add) HWY_ATTR {
      for (int64_t k = 0; k < count; ++k) add(x + pixels[k].offset, pixels[k].weight);
    };
    if constexpr (kLargest) {
      accumulate(FloatTag(), splat(count > 0 ? -kInfinity : 0), visit, larger, finish, y, channels);
    } else {
      blend(visit, y, channels);
    }
    pixels += count;
    y += channels;
  }
}

// A vector of x[offsets[i]]. Enlarging reads neighbours, which one load and a shuffle fetch several
// times faster than a gather does.
HWY_INLINE Floats picked(std::span<const float> x, const int32_t* offsets) {
  const Int32Tag tag;
  const Int32s places = hn::LoadU(tag, offsets);
  const int32_t first = std::min(offsets[0], static_cast<int32_t>(x.size()) - kLanes);
  const Int32s lanes = hn::Sub(places, hn::Set(tag, first));
  const Int32s beyond = hn::And(lanes, hn::Set(tag, -kLanes));
  if (first < 0 || !hn::AllTrue(tag, hn::Eq(beyond, hn::Zero(tag)))) {
    return hn::GatherIndex(FloatTag(), x.data(), places);
  }
  return hn::TableLookupLanes(load(&x[first]), hn::IndicesFromVec(FloatTag(), lanes));
}

// Both routines cover the end of a row with a vector that overlaps the one before.
void pick(std::span<const float> x, std::span<const int32_t> offsets, float* y) {
  const int64_t size = std::ssize(offsets);
  if (size < kLanes) {
    for (int64_t i = 0; i < size; ++i) std::memcpy(y + i, &x[offsets[i]], sizeof(float));
    return;
  }
  for (int64_t next = 0; next < size; next += kLanes) {
    const int64_t i = std::min(next, size - kLanes);
    store(picked(x, &offsets[i]), y + i);
  }
}

void blend_gathered(std::span<const float> x, const int32_t* offsets, const float* weights,
                    int64_t width, float* y, int64_t size) {
  if (size < kLanes) {
    for (int64_t i = 0; i < size; ++i) {
      y[i] = 0;
      for (int64_t at = i; at < width * size; at += size) {
        y[i] += weights[at] == 0 ? 0 : weights[at] * x[offsets[at]];
      }
    }
    return;
  }
  for (int64_t next = 0; next < size; next += kLanes) {
    const int64_t i = std::min(next, size - kLanes);
    Floats total = splat(0);
    for (int64_t at = i; at < width * size; at += size) {
      const Floats weight = load(weights + at);
      const Floats values = hn::IfThenZeroElse(hn::Eq(weight, splat(0)), picked(x, offsets + at));
      total = hn::MulAdd(values, weight, total);
    }
    store(total, y + i);
  }
}

}  // namespace
}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();

AZL_EXPORT_KERNELS(ResampleKernels, {.pool_sum = pool<float, true>,
                                     .pool_maximum = pool<float, false>,
                                     .pool_maximum_uint8 = pool<uint8_t, false>,
                                     .pool_maximum_int8 = pool<int8_t, false>,
                                     .pool_plane_sum = pool_plane<true>,
                                     .pool_plane_maximum = pool_plane<false>,
                                     .moments = moments,
                                     .blend_rows = blend_rows,
                                     .blend_pixels = blend_pixels,
                                     .pick = pick,
                                     .blend_gathered = blend_gathered,
                                     .blend_listed = combine_listed<false>,
                                     .largest_listed = combine_listed<true>})
