// The inner loops of pooling and interpolation. Each makes one output row from some input rows.
#pragma once

#include <cstdint>
#include <span>

namespace azl::kernels {

// Successive output pixels whose windows have the same taps. In every row, tap k of pixel p begins
// at offset + p * pixel_stride + k * tap_stride.
struct PoolSpan {
  int64_t offset;
  int64_t pixels;
  int64_t taps;
  int64_t divisor;  // Of a sum.
};

template <class T>
struct PoolRow {
  std::span<const T* const> rows;
  std::span<const PoolSpan> spans;
  int64_t channels;
  int64_t pixel_stride;
  int64_t tap_stride;
  double divisor;  // Of every sum, on top of its span's.
  T* y;
};

// The taps of one window that lie inside the input, on one axis.
struct PoolReach {
  int64_t first;
  int64_t count;
  int64_t divisor;
};

// Some output rows of a plane with one channel. The windows are undilated, and 1 or 2 columns
// apart.
struct PoolPlane {
  const float* x;
  int64_t input_width;
  std::span<const PoolReach> rows;
  int64_t size;
  int64_t stride;
  int64_t before;
  std::span<const float> column_divisors;  // One for each output column.
  float* y;
};

// An interpolated position is a weighted sum of `count` successive input positions.
struct Taps {
  int64_t first;
  int64_t count;
};

template <class T>
struct WeightedPixel {
  int64_t offset;
  T weight;
};

struct ResampleKernels {
  void (*pool_sum)(const PoolRow<float>& row);
  void (*pool_maximum)(const PoolRow<float>& row);
  void (*pool_maximum_uint8)(const PoolRow<uint8_t>& row);
  void (*pool_maximum_int8)(const PoolRow<int8_t>& row);

  void (*pool_plane_sum)(const PoolPlane& plane);
  void (*pool_plane_maximum)(const PoolPlane& plane);

  // For each channel of some dense pixels: its mean, and the sum of its squared distances from
  // that.
  void (*moments)(const float* x, int64_t pixels, int64_t channels, float* means, float* squares);

  // y = the sum over k of weights[k] * rows[k], on `size` elements.
  void (*blend_rows)(const float* const* rows, const float* weights, int64_t count, float* y,
                     int64_t size);

  // Output pixel p blends the pixels taps[p] of `x`, with the weights from weights[p * width].
  void (*blend_pixels)(const float* x, std::span<const Taps> taps, const float* weights,
                       int64_t width, int64_t channels, float* y);

  // y[i] = x[offsets[i]]. It keeps every bit, so it serves any words of this size.
  void (*pick)(std::span<const float> x, std::span<const int32_t> offsets, float* y);

  // y[i] = the sum over k below `width` of weights[k * size + i] * x[offsets[k * size + i]].
  // A term of weight 0 is left out, but its offset is still read from.
  void (*blend_gathered)(std::span<const float> x, const int32_t* offsets, const float* weights,
                         int64_t width, float* y, int64_t size);

  // Output pixel p is the sum, or the largest, of the next counts[p] of `pixels`; 0 if there are
  // none.
  void (*blend_listed)(const float* x, const WeightedPixel<float>* pixels,
                       std::span<const int64_t> counts, int64_t channels, float* y);
  void (*largest_listed)(const float* x, const WeightedPixel<float>* pixels,
                         std::span<const int64_t> counts, int64_t channels, float* y);
};

}  // namespace azl::kernels
