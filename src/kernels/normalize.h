// Softmax, layer and RMS normalisation, and rotary embedding, on float32.
#pragma once

#include <cstdint>

namespace azl::kernels {

// y = (x + residual - mean) / sqrt(variance + epsilon) * gain + bias, on each row of `size`.
// A null pointer leaves its term out. `y` and `sum` may each be `x` or `residual`.
struct NormRows {
  const float* x = nullptr;
  const float* residual = nullptr;
  const float* gain = nullptr;
  const float* bias = nullptr;
  float* y = nullptr;
  float* sum = nullptr;  // Receives x + residual.
  int64_t rows = 0;
  int64_t size = 0;
  float epsilon = 0;
  bool centre = true;  // Without it the mean is taken as 0, which is RMS normalisation.
};

struct NormalizeKernels {
  // Along each of `rows` contiguous rows. `y` may be `x`.
  void (*softmax_rows)(const float* x, float* y, int64_t rows, int64_t size, bool log);

  // Down each of `columns` adjacent columns, whose `size` elements are `stride` apart.
  void (*softmax_columns)(const float* x, float* y, int64_t columns, int64_t size, int64_t stride,
                          bool log);

  void (*norm)(const NormRows& rows);

  // y = x * cos + turned(x) * sin on the first `size` elements, an even number. `turned` maps each
  // pair (a, b) to (-b, a); a pair is two neighbours if `interleaved`, or else size / 2 apart.
  void (*rotate)(const float* x, const float* cos, const float* sin, float* y, int64_t size,
                 bool interleaved);
};

}  // namespace azl::kernels
