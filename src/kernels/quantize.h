// Conversion between float32 and 8-bit codes that share one scale.
#pragma once

#include <cstdint>
#include <limits>

namespace azl::kernels {

// A code q stands for (q - zero) * scale.
struct ByteCoding {
  float scale = 1;
  int32_t zero = 0;
  bool is_signed = false;

  bool operator==(const ByteCoding&) const = default;
};

// Quantisation of values that are first clamped, which takes a positive scale.
struct Requantization {
  ByteCoding to;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  bool operator==(const Requantization&) const = default;
};

struct ValueRange {
  float lowest = 0;
  float highest = 0;
};

struct QuantizeKernels {
  void (*quantize)(const float* values, const ByteCoding& coding, uint8_t* codes, int64_t count);
  void (*dequantize)(const uint8_t* codes, const ByteCoding& coding, float* values, int64_t count);

  // Covers zero and the values. If one is NaN, so are both ends.
  ValueRange (*range)(const float* values, int64_t count);
};

}  // namespace azl::kernels
