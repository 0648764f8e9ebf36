// The transforms of Winograd convolution, with a channel in each lane. Each is a one-dimensional
// transform applied down the columns of a tile and then along its rows.
#include <algorithm>

#include "kernels/convolution/routines.h"
#include "kernels/simd/tile.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {
namespace {

// a * x + y
HWY_INLINE Floats scaled_add(float a, Floats x, Floats y) {
  return hn::MulAdd(splat(a), x, y);
}

// y - a * x
HWY_INLINE Floats scaled_subtract(float a, Floats x, Floats y) {
  return hn::NegMulAdd(splat(a), x, y);
}

// Two outputs from the points 0, 1, -1 and infinity.
struct TwoOutputs {
  static constexpr int kOutputs = 2;
  static constexpr int kPoints = 4;

  HWY_INLINE static void filter(const Floats (&g)[3], Floats (&u)[4]) {
    const Floats even = hn::Add(g[0], g[2]);
    u[0] = g[0];
    u[1] = hn::Mul(hn::Add(even, g[1]), splat(0.5F));
    u[2] = hn::Mul(hn::Sub(even, g[1]), splat(0.5F));
    u[3] = g[2];
  }

  HWY_INLINE static void input(const Floats (&d)[4], Floats (&v)[4]) {
    v[0] = hn::Sub(d[0], d[2]);
    v[1] = hn::Add(d[1], d[2]);
    v[2] = hn::Sub(d[2], d[1]);
    v[3] = hn::Sub(d[3], d[1]);
  }

  HWY_INLINE static void output(const Floats (&m)[4], Floats (&y)[2]) {
    y[0] = hn::Add(m[0], hn::Add(m[1], m[2]));
    y[1] = hn::Add(m[3], hn::Sub(m[1], m[2]));
  }
};

// Four outputs from the points 0, a, -a, b, -b and infinity. With a and b nearly reciprocal, the
// rounding error is a fraction of what 1 and 2 give, and all their powers are exact in float32.
struct FourOutputs {
  static constexpr int kOutputs = 4;
  static constexpr int kPoints = 6;
  static constexpr float kA = 0.625F;
  static constexpr float kB = 1.5F;
  static constexpr float kA2 = kA * kA;
  static constexpr float kB2 = kB * kB;

  HWY_INLINE static void filter(const Floats (&g)[3], Floats (&u)[6]) {
    const Floats even_a = scaled_add(kA2, g[2], g[0]);
    const Floats even_b = scaled_add(kB2, g[2], g[0]);
    const Floats norm_a = splat(1 / (2 * kA2 * (kA2 - kB2)));
    const Floats norm_b = splat(1 / (2 * kB2 * (kB2 - kA2)));
    u[0] = hn::Mul(g[0], splat(1 / (kA2 * kB2)));
    u[1] = hn::Mul(scaled_add(kA, g[1], even_a), norm_a);
    u[2] = hn::Mul(scaled_subtract(kA, g[1], even_a), norm_a);
    u[3] = hn::Mul(scaled_add(kB, g[1], even_b), norm_b);
    u[4] = hn::Mul(scaled_subtract(kB, g[1], even_b), norm_b);
    u[5] = g[2];
  }

  HWY_INLINE static void input(const Floats (&d)[6], Floats (&v)[6]) {
    const Floats even_a = scaled_subtract(kB2, d[2], d[4]);
    const Floats odd_a = scaled_subtract(kB2, d[1], d[3]);
    const Floats even_b = scaled_subtract(kA2, d[2], d[4]);
    const Floats odd_b = scaled_subtract(kA2, d[1], d[3]);
    v[0] = scaled_add(kA2 * kB2, d[0], scaled_subtract(kA2 + kB2, d[2], d[4]));
    v[1] = scaled_add(kA, odd_a, even_a);
    v[2] = scaled_subtract(kA, odd_a, even_a);
    v[3] = scaled_add(kB, odd_b, even_b);
    v[4] = scaled_subtract(kB, odd_b, even_b);
    v[5] = scaled_add(kA2 * kB2, d[1], scaled_subtract(kA2 + kB2, d[3], d[5]));
  }

  HWY_INLINE static void output(const Floats (&m)[6], Floats (&y)[4]) {
    const Floats sum_a = hn::Add(m[1], m[2]);
    const Floats sum_b = hn::Add(m[3], m[4]);
    const Floats difference_a = hn::Sub(m[1], m[2]);
    const Floats difference_b = hn::Sub(m[3], m[4]);
    y[0] = hn::Add(m[0], hn::Add(sum_a, sum_b));
    y[1] = scaled_add(kA, difference_a, hn::Mul(splat(kB), difference_b));
    y[2] = scaled_add(kA2, sum_a, hn::Mul(splat(kB2), sum_b));
    y[3] = scaled_add(kA2 * kA, difference_a, scaled_add(kB2 * kB, difference_b, m[5]));
  }
};

// Takes kFrom by kFrom vectors from `read(index)`, and calls `write(row, its kTo vectors)`.
template <int kFrom, int kTo, auto kTransform, class Read, class Write>
HWY_INLINE void transform_square(const Read& read, const Write& write) {
  Floats halfway[kTo][kFrom];
  AZL_UNROLL for (int column = 0; column < kFrom; ++column) {
    Floats before[kFrom];
    Floats after[kTo];
    AZL_UNROLL for (int row = 0; row < kFrom; ++row) before[row] = read(row * kFrom + column);
    kTransform(before, after);
    AZL_UNROLL for (int row = 0; row < kTo; ++row) halfway[row][column] = after[row];
  }
  for (int row = 0; row < kTo; ++row) {
    Floats after[kTo];
    kTransform(halfway[row], after);
    write(row, after);
  }
}

template <int kCount>
HWY_INLINE void store_row(const Floats (&values)[kCount], int row, float* target, int64_t stride) {
  AZL_UNROLL for (int i = 0; i < kCount; ++i)
      store(values[i], target + (row * kCount + i) * stride);
}

template <class Form>
void transform_filter(const float* taps, int64_t count, float* target) {
  // Rows of the target are often a multiple of 4 KiB apart, and so compete for one set of the
  // cache. They are therefore written one after another, from a buffer.
  constexpr int kPositions = Form::kPoints * Form::kPoints;
  constexpr int64_t kChunk = 128;
  HWY_ALIGN float buffer[kPositions * kChunk];
  for (int64_t begin = 0; begin < count; begin += kChunk) {
    const int64_t size = std::min(kChunk, count - begin);
    for (int64_t i = 0; i < size; i += kLanes) {
      transform_square<3, Form::kPoints, Form::filter>(
          [&](int tap) HWY_ATTR { return load(taps + tap * count + begin + i); },
          [&](int row, const auto& values)
              HWY_ATTR { store_row(values, row, buffer + i, kChunk); });
    }
    for (int position = 0; position < kPositions; ++position) {
      std::copy_n(buffer + position * kChunk, size, target + position * count + begin);
    }
  }
}

template <class Form>
void transform_input(const float* const* pixels, int64_t channels, int64_t ahead, float* target,
                     int64_t stride) {
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t channel = std::min(next, channels - kLanes);
    transform_square<Form::kPoints, Form::kPoints, Form::input>(
        [&](int position) HWY_ATTR {
          if (position % Form::kPoints >= 2) {
            __builtin_prefetch(advanced(pixels[position], (channel + ahead) * sizeof(float)));
          }
          return load(pixels[position] + channel);
        },
        [&](int row, const auto& values)
            HWY_ATTR { store_row(values, row, target + channel, stride); });
  }
}

template <class Form>
bool transform_output(const float* source, int64_t stride, int64_t channels, const Epilogue& whole,
                      float* target, const ImageLayout& layout) {
  const ImageAxis rows = layout.axes[1];
  const ImageAxis columns = layout.axes[2];
  Floats total = splat(0);  // Not finite if any of its terms is not.
  for (int64_t channel = 0; channel < channels; channel += kLanes) {
    const auto finish_row = [&](int row, const auto& values) HWY_ATTR {
      if (row >= rows.size) return;
      Tile<Form::kOutputs, 1> tile;
      AZL_UNROLL for (int i = 0; i < Form::kOutputs; ++i) {
        tile.sums[i][0] = values[i];
        total = hn::Add(total, values[i]);
      }
      Epilogue epilogue = whole;
      epilogue.residual_row_stride = rows.stride;
      epilogue = epilogue.at(row, channel);
      epilogue.residual_row_stride = columns.stride;
      tile.finish(epilogue, target + row * rows.stride + channel, columns.stride,
                  std::min<int64_t>(kLanes, channels - channel), columns.size);
    };
    transform_square<Form::kPoints, Form::kOutputs, Form::output>(
        [&](int position) HWY_ATTR { return load(source + position * stride + channel); },
        finish_row);
  }
  return hn::AllTrue(FloatTag(), hn::IsFinite(total));
}

template <class Form>
constexpr WinogradTransforms kTransforms = {transform_filter<Form>, transform_input<Form>,
                                            transform_output<Form>};

}  // namespace
}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();

AZL_EXPORT_KERNELS(WinogradKernels,
                   {.two = kTransforms<TwoOutputs>, .four = kTransforms<FourOutputs>})
