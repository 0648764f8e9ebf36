// Circular functions of float32 vectors, to the standard of math.h.
#pragma once

#include <cmath>

#include "base/circular.h"
#include "kernels/simd/math.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {

// Up to here the products below are exact, or near enough, with or without fused multiply-add.
constexpr float kMostReducedAngle = HWY_NATIVE_FMA ? 0x1p17F : 0x1p12F;

template <bool kCosine>
HWY_NOINLINE Floats mend_large_angles(Floats x, Floats results) {
  float angles[kLanes];
  float mended[kLanes];
  store(x, angles);
  store(results, mended);
  for (int lane = 0; lane < kLanes; ++lane) {
    if (std::abs(angles[lane]) <= kMostReducedAngle) continue;
    mended[lane] = kCosine ? cosine_of(angles[lane]) : sine_of(angles[lane]);
  }
  return load(mended);
}

// x = n pi / 2 + r, with pi / 2 in four parts. The quadrant picks the polynomial and the sign.
template <bool kCosine>
HWY_INLINE Floats sine(Floats x) {
  const Floats size = hn::Abs(x);
  const Floats rounded = hn::MulAdd(size, splat(0.636619772F), splat(0x1.8p23F));
  const Floats n = hn::Sub(rounded, splat(0x1.8p23F));
  Floats r = hn::MulAdd(n, splat(-0x1.92p0F), size);
  r = hn::MulAdd(n, splat(-0x1.fb4p-12F), r);
  r = hn::MulAdd(n, splat(-0x1.444p-24F), r);
  r = hn::MulAdd(n, splat(-0x1.68c234p-39F), r);

  const Floats square = hn::Mul(r, r);
  const Floats odd = hn::MulAdd(
      hn::Mul(r, square), polynomial(square, -1.6666655e-1F, 8.332161e-3F, -1.9515296e-4F), r);
  const Floats even = polynomial(square, 1.0F, -0.5F, 4.1666646e-2F, -1.3887316e-3F, 2.4433157e-5F);

  const Uint32Tag tag;
  const Uint32s quadrant = hn::Add(hn::BitCast(tag, rounded), hn::Set(tag, kCosine ? 1 : 0));
  const auto is_even = hn::RebindMask(FloatTag(), hn::TestBit(quadrant, hn::Set(tag, 1)));
  Floats flip = hn::BitCast(FloatTag(), hn::ShiftLeft<30>(quadrant));
  if constexpr (!kCosine) flip = hn::Xor(flip, x);
  const Floats results = hn::Xor(hn::IfThenElse(is_even, even, odd), hn::And(flip, splat(-0.0F)));
  if (hn::AllFalse(FloatTag(), hn::Gt(size, splat(kMostReducedAngle)))) return results;
  return mend_large_angles<kCosine>(x, results);
}

HWY_INLINE Floats sin(Floats x) {
  return sine</*kCosine=*/false>(x);
}

HWY_INLINE Floats cos(Floats x) {
  return sine</*kCosine=*/true>(x);
}

HWY_INLINE Floats tan(Floats x) {
  return hn::Div(sin(x), cos(x));
}

// The angle of the point (run, rise), neither of which is negative.
HWY_INLINE Floats first_quadrant_angle(Floats rise, Floats run) {
  const auto is_steep = hn::Gt(rise, run);
  const Floats ratio =
      hn::Div(hn::IfThenElse(is_steep, run, rise), hn::IfThenElse(is_steep, rise, run));
  const Floats square = hn::Mul(ratio, ratio);
  const Floats rest =
      polynomial(square, -3.3333153e-1F, 1.9993769e-1F, -1.4211024e-1F, 1.0665893e-1F,
                 -7.5519934e-2F, 4.3209426e-2F, -1.636652e-2F, 2.9203598e-3F);
  const Floats angle = hn::MulAdd(hn::Mul(ratio, square), rest, ratio);
  return hn::IfThenElse(is_steep, hn::Sub(splat(1.57079633F), angle), angle);
}

// The square root of 1 - x^2, without cancellation.
HWY_INLINE Floats other_leg(Floats x) {
  return hn::Sqrt(hn::Mul(hn::Sub(splat(1), x), hn::Add(splat(1), x)));
}

HWY_INLINE Floats atan(Floats x) {
  return hn::CopySign(first_quadrant_angle(hn::Abs(x), splat(1)), x);
}

HWY_INLINE Floats asin(Floats x) {
  return hn::CopySign(first_quadrant_angle(hn::Abs(x), other_leg(x)), x);
}

HWY_INLINE Floats acos(Floats x) {
  const Floats angle = first_quadrant_angle(other_leg(x), hn::Abs(x));
  return hn::IfThenElse(hn::Lt(x, splat(0)), hn::Sub(splat(3.14159265F), angle), angle);
}

}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();
