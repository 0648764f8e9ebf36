// Functions of float32 vectors, for every SIMD file. Each keeps NaN, takes infinities and subnormal
// numbers, and is within five units in the last place unless it says otherwise. The polynomials are
// minimax fits, written from the constant term up.
#pragma once

#include <limits>

#include "kernels/epilogue.h"
#include "kernels/simd/memory.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// max(x, low), keeping a NaN in `x` but not one in `low`. One instruction on x86.
HWY_INLINE Floats at_least(Floats x, Floats low) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SSE4
  return hn::Max(low, x);
#else
  return hn::IfThenElse(hn::Lt(x, low), low, x);
#endif
}

// min(x, high), keeping a NaN in `x` but not one in `high`.
HWY_INLINE Floats at_most(Floats x, Floats high) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SSE4
  return hn::Min(high, x);
#else
  return hn::IfThenElse(hn::Gt(x, high), high, x);
#endif
}

HWY_INLINE Floats clamp(Floats x, Floats low, Floats high) {
  return at_most(at_least(x, low), high);
}

// These two keep a NaN on either side.
HWY_INLINE Floats maximum(Floats a, Floats b) {
  return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b));
}

HWY_INLINE Floats minimum(Floats a, Floats b) {
  return hn::IfThenElse(hn::IsNaN(b), b, at_most(a, b));
}

HWY_INLINE float sum_of_lanes(Floats x) {
  return hn::GetLane(hn::SumOfLanes(FloatTag(), x));
}

HWY_INLINE float maximum_of_lanes(Floats x) {
  if (!hn::AllFalse(FloatTag(), hn::IsNaN(x))) return std::numeric_limits<float>::quiet_NaN();
  if constexpr (kIsa == Isa::kBaseline) {
    // Highway's emulation starts from the lowest finite number.
    if (hn::AllTrue(FloatTag(), hn::Eq(x, splat(-kInfinity)))) return -kInfinity;
  }
  return hn::GetLane(hn::MaxOfLanes(FloatTag(), x));
}

template <class... Higher>
HWY_INLINE Floats polynomial([[maybe_unused]] Floats x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(constant);
  } else {
    return hn::MulAdd(polynomial(x, higher...), x, splat(constant));
  }
}

namespace detail {

// Adding this rounds to an integer, and leaves that integer's biased exponent in the low bits.
constexpr float kExponentRounder = 0x1.8p23F + 127;

// 2^n for `rounded` = n + kExponentRounder, where n is in [-126, 127]; 0 where n is -127.
HWY_INLINE Floats power_of_two(Floats rounded) {
  return hn::BitCast(FloatTag(), hn::ShiftLeft<23>(hn::BitCast(Uint32Tag(), rounded)));
}

// x = n ln 2 + remainder, where the remainder is at most ln 2 / 2 in size.
struct ExpReduction {
  Floats rounded;
  Floats n;
  Floats remainder;
};

HWY_INLINE ExpReduction reduce_for_exp(Floats x) {
  const Floats rounded = hn::MulAdd(x, splat(1.44269504F), splat(kExponentRounder));
  const Floats n = hn::Sub(rounded, splat(kExponentRounder));
  // The leading part of ln 2 is short enough for its product with n to be exact.
  const Floats coarse = hn::MulAdd(n, splat(-0.693359375F), x);
  return {rounded, n, hn::MulAdd(n, splat(2.12194440e-4F), coarse)};
}

HWY_INLINE Floats expm1_of_remainder(Floats r) {
  const Floats rest =
      polynomial(r, 4.9999997e-1F, 1.6666545e-1F, 4.1667446e-2F, 8.366433e-3F, 1.3869788e-3F);
  return hn::MulAdd(hn::Mul(r, r), rest, r);
}

// For x in [-88, 88].
HWY_INLINE Floats expm1_in_range(Floats x) {
  const ExpReduction parts = reduce_for_exp(x);
  const Floats scale = power_of_two(parts.rounded);
  return hn::MulAdd(scale, expm1_of_remainder(parts.remainder), hn::Sub(scale, splat(1)));
}

}  // namespace detail

HWY_INLINE Floats exp(Floats x) {
  const detail::ExpReduction parts = detail::reduce_for_exp(clamp(x, splat(-104.5F), splat(89)));
  const Floats mantissa = hn::Add(detail::expm1_of_remainder(parts.remainder), splat(1));
#if HWY_TARGET == HWY_AVX3
  return Floats{_mm512_maskz_scalef_ps(0xFFFF, mantissa.raw, parts.n.raw)};
#else
  // Two factors, as 2^n itself may be out of range.
  const Floats rounder = splat(detail::kExponentRounder);
  const Floats half = hn::MulAdd(parts.n, splat(0.5F), rounder);
  const Floats other_half = hn::Sub(parts.rounded, hn::Sub(half, rounder));
  return hn::Mul(hn::Mul(mantissa, detail::power_of_two(half)), detail::power_of_two(other_half));
#endif
}

// A cheaper exp for softmax and sigmoid: right for x <= 88, and exactly 0 for x < -87.7.
HWY_INLINE Floats exp_nonpositive(Floats x) {
  const detail::ExpReduction parts = detail::reduce_for_exp(at_least(x, splat(-88)));
  const Floats mantissa = polynomial(parts.remainder, 1.0F, 9.999997e-1F, 4.9999142e-1F,
                                     1.6667646e-1F, 4.1898955e-2F, 8.290096e-3F);
  return hn::Mul(mantissa, detail::power_of_two(parts.rounded));
}

// 2^x, cheaper again: right for x <= 127, and exactly 0 for x < -126.5.
HWY_INLINE Floats exp2_nonpositive(Floats x) {
  const Floats bounded = at_least(x, splat(-127));
  const Floats rounded = hn::Add(bounded, splat(detail::kExponentRounder));
  const Floats fraction = hn::Sub(bounded, hn::Sub(rounded, splat(detail::kExponentRounder)));
  const Floats mantissa = polynomial(fraction, 1.0F, 6.93147e-1F, 2.4022247e-1F, 5.5507112e-2F,
                                     9.671294e-3F, 1.3269406e-3F);
  return hn::Mul(mantissa, detail::power_of_two(rounded));
}

HWY_INLINE Floats expm1(Floats x) {
  const Floats small = detail::expm1_in_range(clamp(x, splat(-20), splat(20)));
  return hn::IfThenElse(hn::Gt(x, splat(20)), exp(x), hn::CopySign(small, x));
}

HWY_INLINE Floats log(Floats x) {
  const auto subnormal = hn::Lt(x, splat(std::numeric_limits<float>::min()));
  const Floats normal = hn::IfThenElse(subnormal, hn::Mul(x, splat(0x1p23F)), x);

  // x = 2^n (1 + f), with 1 + f between the square roots of 1/2 and 2.
  const Int32s root_half = hn::Set(Int32Tag(), 0x3F3504F3);
  const Int32s offset = hn::Sub(hn::BitCast(Int32Tag(), hn::Abs(normal)), root_half);
  const Int32s mantissa = hn::Add(hn::And(offset, hn::Set(Int32Tag(), 0x7FFFFF)), root_half);
  const Floats f = hn::Sub(hn::BitCast(FloatTag(), mantissa), splat(1));
  const Floats n = hn::Sub(hn::ConvertTo(FloatTag(), hn::ShiftRight<23>(offset)),
                           hn::IfThenElseZero(subnormal, splat(23)));

  const Floats rest =
      polynomial(f, -4.9999988e-1F, 3.3333325e-1F, -2.50016e-1F, 2.0002e-1F, -1.6608763e-1F,
                 1.4181219e-1F, -1.3244689e-1F, 1.2908499e-1F, -7.622862e-2F);
  Floats result = hn::MulAdd(n, splat(0.693147181F), hn::MulAdd(hn::Mul(f, f), rest, f));
  result = hn::IfThenElse(hn::Lt(x, splat(kInfinity)), result, x);
  result = hn::IfThenElse(hn::Eq(x, splat(0)), splat(-kInfinity), result);
  return hn::IfThenElse(hn::Lt(x, splat(0)), splat(std::numeric_limits<float>::quiet_NaN()),
                        result);
}

HWY_INLINE Floats log1p(Floats x) {
  const Floats sum = hn::Add(x, splat(1));
  const Floats lost = hn::Div(hn::Sub(x, hn::Sub(sum, splat(1))), sum);
  return hn::CopySign(hn::Add(log(sum), hn::IfThenZeroElse(hn::IsNaN(lost), lost)), x);
}

HWY_INLINE Floats tanh(Floats x) {
  const Floats e = detail::expm1_in_range(hn::Mul(at_most(hn::Abs(x), splat(10)), splat(-2)));
  return hn::CopySign(hn::Div(e, hn::Add(e, splat(2))), x);
}

// As 1 - exp(log erfc), since log erfc is nearly a parabola.
HWY_INLINE Floats erf(Floats x) {
  const Floats a = at_most(hn::Abs(x), splat(4));
  const Floats slope = polynomial(a, -1.1283792F, -6.3661504e-1F, -1.028308e-1F, 1.9386366e-2F,
                                  -3.2086257e-4F, -1.1512694e-3F, 3.3930855e-4F, -3.4166278e-5F);
  return hn::CopySign(detail::expm1_in_range(hn::Mul(a, slope)), x);
}

// Exactly 0 for x < -87.7.
HWY_INLINE Floats sigmoid(Floats x) {
  const Floats e = exp_nonpositive(hn::Or(x, splat(-0.0F)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, splat(0)), e, splat(1)), hn::Add(e, splat(1)));
}

HWY_INLINE Floats silu(Floats x) {
  return hn::Mul(x, sigmoid(x));
}

// The tail of the normal distribution is 2 to a polynomial, which needs no division. For x < -1 the
// error is absolute, under 1e-7, as it is in the formula with erf.
HWY_INLINE Floats gelu(Floats x) {
  const Floats tail = exp2_nonpositive(polynomial(hn::Abs(x), -1.0F, -1.1511095F, -4.591611e-1F,
                                                  -5.2663106e-2F, 7.330109e-3F, -3.5471458e-4F,
                                                  -9.238076e-5F, 1.9222809e-5F, -1.1430914e-6F));
  return hn::Mul(x, hn::IfThenElse(hn::Lt(x, splat(0)), tail, hn::Sub(splat(1), tail)));
}

// Uses (1 + tanh u) / 2 = sigmoid(2u). For x < -1 the error is absolute, under 1e-7.
HWY_INLINE Floats gelu_tanh(Floats x) {
  const Floats twice_u = hn::Mul(x, polynomial(hn::Mul(x, x), 1.59576912F, 7.13548163e-2F));
  return hn::Mul(x, sigmoid(twice_u));
}

HWY_INLINE Floats leaky_relu(Floats x, Floats alpha) {
  return hn::IfThenElse(hn::Lt(x, splat(0)), hn::Mul(x, alpha), x);
}

HWY_INLINE Floats hard_sigmoid(Floats x, Floats alpha, Floats beta) {
  return clamp(hn::MulAdd(x, alpha, beta), splat(0), splat(1));
}

// One kind of activation with its parameters in registers.
template <Activation::Kind kKind>
struct Activator {
  Floats alpha;
  Floats beta;

  HWY_INLINE Floats operator()(Floats x) const {
    using enum Activation::Kind;
    if constexpr (kKind == kClamp) return clamp(x, alpha, beta);
    if constexpr (kKind == kLeakyRelu) return leaky_relu(x, alpha);
    if constexpr (kKind == kHardSigmoid) return hard_sigmoid(x, alpha, beta);
    if constexpr (kKind == kHardSwish) return hn::Mul(x, hard_sigmoid(x, alpha, beta));
    if constexpr (kKind == kSigmoid) return sigmoid(x);
    if constexpr (kKind == kSilu) return silu(x);
    if constexpr (kKind == kTanh) return tanh(x);
    if constexpr (kKind == kGelu) return gelu(x);
    if constexpr (kKind == kGeluTanh) return gelu_tanh(x);
    return x;
  }
};

// Hoists the choice of activation out of a loop. `body` is compiled ten times, so keep it small:
//
//   with_activation(activation, [&](auto apply) HWY_ATTR { for (...) store(apply(load(p)), p); });
template <class Body>
HWY_INLINE decltype(auto) with_activation(const Activation& activation, const Body& body) {
  using enum Activation::Kind;
  const Floats alpha = splat(activation.alpha);
  const Floats beta = splat(activation.beta);
  switch (activation.kind) {
    case kNone:
      break;
    case kClamp:
      return body(Activator<kClamp>{alpha, beta});
    case kLeakyRelu:
      return body(Activator<kLeakyRelu>{alpha, beta});
    case kHardSigmoid:
      return body(Activator<kHardSigmoid>{alpha, beta});
    case kHardSwish:
      return body(Activator<kHardSwish>{alpha, beta});
    case kSigmoid:
      return body(Activator<kSigmoid>{alpha, beta});
    case kSilu:
      return body(Activator<kSilu>{alpha, beta});
    case kTanh:
      return body(Activator<kTanh>{alpha, beta});
    case kGelu:
      return body(Activator<kGelu>{alpha, beta});
    case kGeluTanh:
      return body(Activator<kGeluTanh>{alpha, beta});
  }
  return body(Activator<kNone>{alpha, beta});
}

// The code of every kind is large, so the compiler may leave this as a call.
inline Floats activate(Floats x, const Activation& activation) {
  return with_activation(activation, [x](auto apply) HWY_ATTR { return apply(x); });
}

// Activates `rows` rows of `columns` elements in place, for a tile that is still in the cache.
HWY_NOINLINE inline void activate_rows(float* data, int64_t rows, int64_t columns,
                                       int64_t row_stride, const Activation& activation) {
  if (activation.kind == Activation::Kind::kNone) return;
  with_activation(activation, [=](auto apply) HWY_ATTR {
    for (int64_t row = 0; row < rows; ++row) {
      float* values = data + row * row_stride;
      int64_t left = columns;
      for (; left >= kLanes; left -= kLanes, values += kLanes) store(apply(load(values)), values);
      if (left > 0) store_partial(apply(load_partial(values, left)), values, left);
    }
  });
}

}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();
