// The bit patterns of the float types narrower than float32, one value at a time.
#pragma once

#include <bit>
#include <cstdint>

#include "tensor/convert.h"

namespace azl {

// The four functions for 16-bit types select rather than branch, so loops over them vectorise.

inline float float16_to_float(uint16_t bits) {
  const uint32_t magnitude = bits & 0x7FFFU;
  const uint32_t rebias = magnitude >= 0x7C00U ? 224U << 23 : 112U << 23;
  const uint32_t normal = (magnitude << 13) + rebias;
  const auto subnormal =
      std::bit_cast<uint32_t>(static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F);
  const uint32_t is_subnormal = 0U - static_cast<uint32_t>(magnitude < 0x400U);
  const uint32_t sign = (bits & 0x8000U) << 16;
  return std::bit_cast<float>(sign | (subnormal & is_subnormal) | (normal & ~is_subnormal));
}

inline uint16_t float_to_float16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7FFFFFFFU;
  const uint32_t normal = (magnitude - (112U << 23) + 0xFFFU + ((magnitude >> 13) & 1U)) >> 13;
  // The last place of 0.5 is 2^-24, the step between subnormals, so the addition rounds to one.
  const uint32_t subnormal =
      std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3F000000U;
  const uint32_t is_subnormal = 0U - static_cast<uint32_t>(magnitude < (113U << 23));
  const uint32_t finite = (subnormal & is_subnormal) | (normal & ~is_subnormal);
  const uint32_t is_large = 0U - static_cast<uint32_t>(magnitude >= (143U << 23));
  const uint32_t large = magnitude > 0x7F800000U ? 0x7E00U : 0x7C00U;
  const uint32_t sign = (bits >> 16) & 0x8000U;
  return static_cast<uint16_t>(sign | (large & is_large) | (finite & ~is_large));
}

inline float bfloat16_to_float(uint16_t bits) {
  return std::bit_cast<float>(static_cast<uint32_t>(bits) << 16);
}

inline uint16_t float_to_bfloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t rounded = bits + 0x7FFFU + ((bits >> 16) & 1U);
  const bool is_nan = (bits & 0x7FFFFFFFU) > 0x7F800000U;
  return static_cast<uint16_t>((is_nan ? bits | 0x400000U : rounded) >> 16);
}

// The value of each of the 256 codes of a float type of at most 8 bits. Bits that the type lacks
// are ignored.
const float* narrow_float_values(DType dtype);

// The code of `value` in a float type of at most 16 bits. The types with neither NaN nor infinity
// always saturate, and turn NaN into a zero.
uint16_t encode_narrow_float(DType dtype, double value, ConvertOptions options = {});

}  // namespace azl
