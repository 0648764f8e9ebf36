// Vectors of floats to and from 8-bit codes. A signed code is handled as the unsigned one that is
// 128 higher, which differs from it in the top bit alone.
#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/quantize.h"
#include "kernels/simd/math.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {

using ByteTag = hn::Rebind<uint8_t, FloatTag>;

// `count` is from 1 to kLanes.
HWY_INLINE Int32s load_bytes(const uint8_t* source, int64_t count = kLanes) {
  const ByteTag tag;
  return hn::PromoteTo(Int32Tag(),
                       count == kLanes ? hn::LoadU(tag, source) : load_partial(tag, source, count));
}

HWY_INLINE void store_low_bytes(Int32s values, uint8_t* target, int64_t count = kLanes) {
  const ByteTag tag;
#if HWY_TARGET == HWY_AVX3
  const hn::Vec<ByteTag> bytes{_mm512_cvtepi32_epi8(values.raw)};
#else
  const auto bytes = hn::TruncateTo(tag, hn::BitCast(Uint32Tag(), values));
#endif
  if (count == kLanes) return hn::StoreU(bytes, tag, target);
  store_partial(bytes, tag, target, count);
}

// Calls `body(at, count)` for each vector of `size` elements. Only the last may be partial.
template <class Body>
HWY_INLINE void for_each_vector_of(int64_t size, const Body& body) {
  int64_t at = 0;
  for (; at + kLanes <= size; at += kLanes) body(at, std::integral_constant<int64_t, kLanes>());
  if (at < size) body(at, size - at);
}

HWY_INLINE Floats load_floats(const float* source, int64_t count) {
  return count == kLanes ? load(source) : load_partial(source, count);
}

HWY_INLINE void store_floats(Floats values, float* target, int64_t count) {
  if (count == kLanes) return store(values, target);
  store_partial(values, target, count);
}

class Quantizer {
 public:
  HWY_INLINE explicit Quantizer(const Requantization& how)
      : scale_(splat(how.to.scale)), zero_(hn::Set(Int32Tag(), how.to.zero)) {
    auto low = static_cast<float>((how.to.is_signed ? -128 : 0) - how.to.zero);
    float high = low + 255;
    if (how.to.scale > 0 && std::isfinite(how.to.scale)) {
      const float clamped_low = std::clamp(how.low / how.to.scale, low, high);
      high = std::clamp(how.high / how.to.scale, low, high);
      low = clamped_low;
    }
    low_ = splat(low);
    high_ = splat(high);
  }

  HWY_INLINE Floats steps(Floats x) const { return hn::Div(x, scale_); }

  // The low byte of each lane is its code.
  HWY_INLINE Int32s codes(Floats x) const { return codes_of_steps(steps(x)); }

  HWY_INLINE Int32s codes_of_steps(Floats steps) const {
    return hn::Add(hn::BitCast(Int32Tag(), offset_steps(steps)), zero_);
  }

  // What the codes for `steps` stand for.
  HWY_INLINE Floats value_of_steps(Floats steps) const {
    return hn::Mul(hn::Sub(offset_steps(steps), splat(kRounder)), scale_);
  }

 private:
  // Adding this rounds to an integer, ties to even, and leaves that integer in the low bits.
  static constexpr float kRounder = 0x1.8p23F;

  // NaN gives the lower bound.
  HWY_INLINE Floats offset_steps(Floats steps) const {
    return hn::Add(at_most(high_, at_least(low_, steps)), splat(kRounder));
  }

  Floats scale_;
  Int32s zero_;
  Floats low_;
  Floats high_;
};

// A byte in the low bits of 2^23 is a float, so one subtraction both converts and centres it.
class Dequantizer {
 public:
  HWY_INLINE explicit Dequantizer(const ByteCoding& coding)
      : scale_(splat(coding.scale)),
        pattern_(hn::Set(Int32Tag(), 0x4B000000 + (coding.is_signed ? 128 : 0))),
        zero_(splat(0x1p23F + static_cast<float>(coding.zero + (coding.is_signed ? 128 : 0)))) {}

  HWY_INLINE Floats steps(Int32s bytes) const {
    return hn::Sub(hn::BitCast(FloatTag(), hn::Xor(bytes, pattern_)), zero_);
  }

  HWY_INLINE Floats values(Int32s bytes) const { return hn::Mul(steps(bytes), scale_); }

 private:
  Floats scale_;
  Int32s pattern_;
  Floats zero_;
};

}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();
