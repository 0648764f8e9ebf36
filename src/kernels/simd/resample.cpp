// Every routine keeps four vectors of outputs in registers while it runs through their taps, which
// hides the latency of each accumulation and stores each output once.
#include "kernels/resample.h"

#include <limits>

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

template <class T, bool kSum>
HWY_FLATTEN void pool(const PoolRow<T>& given) {
  using Vector = hn::Vec<hn::ScalableTag<T>>;
  constexpr bool kIsFloat = std::numeric_limits<T>::has_infinity;
  constexpr T kLowest =
      kIsFloat ? -std::numeric_limits<T>::infinity() : std::numeric_limits<T>::min();
  const hn::ScalableTag<T> tag;
  const auto combine = [](Vector total, Vector x, float /*weight*/) HWY_ATTR {
    if constexpr (kSum) {
      return hn::Add(total, x);
    } else if constexpr (kIsFloat) {
      return maximum(total, x);
    } else {
      return hn::Max(total, x);
    }
  };
  PoolRow<T> row = given;
  for (const PoolSpan span : row.spans) {
    const auto visit = [&](const auto& add) HWY_ATTR {
      for (const T* source : row.rows) {
        for (int64_t k = 0; k < span.taps; ++k) add(source + span.offset + k * row.tap_stride, 1);
      }
    };
    const auto finish = [&](Vector total) HWY_ATTR {
      if constexpr (kSum) {
        return hn::Div(total, splat(static_cast<float>(row.divisor * span.divisor)));
      } else {
        return total;
      }
    };
    accumulate(tag, hn::Set(tag, kSum ? T{0} : kLowest), visit, combine, finish, row.y, span.size);
    row.y += span.size;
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

HWY_INLINE Floats add_gathered(Floats total, const float* x, Int32s offsets, Floats weights) {
  const Floats values = hn::GatherIndex(FloatTag(), x, offsets);
  return hn::MulAdd(hn::IfThenZeroElse(hn::Eq(weights, splat(0)), values), weights, total);
}

void blend_gathered(const float* x, const int32_t* offsets, const float* weights, int64_t width,
                    float* y, int64_t size) {
  int64_t i = 0;
  for (; i + kLanes <= size; i += kLanes) {
    Floats total = splat(0);
    for (int64_t at = i; at < width * size; at += size) {
      total = add_gathered(total, x, hn::LoadU(Int32Tag(), offsets + at), load(weights + at));
    }
    store(total, y + i);
  }
  if (i == size) return;
  Floats total = splat(0);
  for (int64_t at = i; at < width * size; at += size) {
    total = add_gathered(total, x, load_partial(Int32Tag(), offsets + at, size - i),
                         load_partial(weights + at, size - i));
  }
  store_partial(total, y + i, size - i);
}

}  // namespace
}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();

AZL_EXPORT_KERNELS(ResampleKernels, {.pool_sum = pool<float, true>,
                                     .pool_maximum = pool<float, false>,
                                     .pool_maximum_uint8 = pool<uint8_t, false>,
                                     .pool_maximum_int8 = pool<int8_t, false>,
                                     .blend_rows = blend_rows,
                                     .blend_pixels = blend_pixels,
                                     .blend_gathered = blend_gathered,
                                     .blend_listed = combine_listed<false>,
                                     .largest_listed = combine_listed<true>})
