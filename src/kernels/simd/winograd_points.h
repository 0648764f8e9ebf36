// The one-dimensional transforms of Winograd's algorithm, with a channel in each lane.
//
// The points are 0, some pairs a and -a, and infinity, in that order. The filter transform
// evaluates the taps as a polynomial at each point, and the output transform is the transpose of
// such an evaluation. The input transform's row for a point is the polynomial that vanishes at the
// others. The two points of a pair share the even and the odd terms of all these.
#pragma once

#include "kernels/convolution/routines.h"
#include "kernels/simd/tile.h"

namespace azl::kernels {

// Of magnitudes whose powers are exact in float32, these give the least rounding error.
constexpr std::array<double, 4> winograd_magnitudes(int points) {
  if (points == 4) return {1};
  if (points == 6) return {0.625, 1.5};
  if (points == 8) return {0.5, 1, 2};
  return {0.4375, 0.8125, 1.25, 2.5};
}

struct WinogradPoint {
  float powers[8];

  // In x squared, with a leading coefficient of 1: the polynomial that vanishes at the other pairs.
  float others[5];

  // The powers over the product of the distances to all other finite points.
  float weighted_powers[8];
};

// The pair with this index, or the point 0 for the index after the last pair.
constexpr WinogradPoint winograd_point(int points, int index) {
  const std::array<double, 4> magnitudes = winograd_magnitudes(points);
  const int pairs = points / 2 - 1;
  const double a = index < pairs ? magnitudes[index] : 0;
  double others[5] = {1};
  double distances = index < pairs ? 2 * a * a : 1;
  for (int pair = 0; pair < pairs; ++pair) {
    if (pair == index) continue;
    const double square = magnitudes[pair] * magnitudes[pair];
    for (int i = 4; i >= 0; --i) others[i] = (i > 0 ? others[i - 1] : 0) - square * others[i];
    distances *= a * a - square;
  }
  WinogradPoint point{};
  double power = 1;
  for (int i = 0; i < 8; ++i, power *= a) {
    point.powers[i] = static_cast<float>(power);
    point.weighted_powers[i] = static_cast<float>(power / distances);
  }
  for (int i = 0; i < 5; ++i) point.others[i] = static_cast<float>(others[i]);
  return point;
}

template <int kPoints>
constexpr std::array<WinogradPoint, 5> kWinogradPoints = {
    winograd_point(kPoints, 0), winograd_point(kPoints, 1), winograd_point(kPoints, 2),
    winograd_point(kPoints, 3), winograd_point(kPoints, 4)};

}  // namespace azl::kernels

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {

// Each transform takes kFrom vectors to kTo, and is the identity along an axis with one point.
template <int kTaps, int kPoints>
struct FilterTransform {
  static constexpr int kFrom = kTaps;
  static constexpr int kTo = kPoints;

  HWY_INLINE static void apply(const Floats* taps, Floats* values) {
    constexpr int kPairs = kPoints / 2 - 1;
    values[kPoints - 1] = taps[kTaps - 1];
    if constexpr (kPoints > 1) {
      values[0] = hn::Mul(taps[0], splat(kWinogradPoints<kPoints>[kPairs].weighted_powers[0]));
      AZL_UNROLL for (int pair = 0; pair < kPairs; ++pair) {
        const WinogradPoint& point = kWinogradPoints<kPoints>[pair];
        Floats parts[2];
        AZL_UNROLL for (int i = 0; i < kTaps; ++i) {
          const Floats factor = splat(point.weighted_powers[i]);
          parts[i % 2] =
              i < 2 ? hn::Mul(factor, taps[i]) : hn::MulAdd(factor, taps[i], parts[i % 2]);
        }
        values[2 * pair + 1] = hn::Add(parts[0], parts[1]);
        values[2 * pair + 2] = hn::Sub(parts[0], parts[1]);
      }
    }
  }
};

template <int kTaps, int kPoints>
struct InputTransform {
  static constexpr int kFrom = kPoints;
  static constexpr int kTo = kPoints;

  // Applies a polynomial in x squared to every other input.
  template <int kDegree>
  HWY_INLINE static Floats combine(const WinogradPoint& point, const Floats* inputs) {
    Floats sum = inputs[2 * kDegree];
    AZL_UNROLL for (int i = 0; i < kDegree; ++i) sum =
        hn::MulAdd(splat(point.others[i]), inputs[2 * i], sum);
    return sum;
  }

  HWY_INLINE static void apply(const Floats* inputs, Floats* values) {
    constexpr int kPairs = kPoints / 2 - 1;
    if constexpr (kPoints == 1) {
      values[0] = inputs[0];
    } else {
      values[0] = combine<kPairs>(kWinogradPoints<kPoints>[kPairs], inputs);
      values[kPoints - 1] = combine<kPairs>(kWinogradPoints<kPoints>[kPairs], inputs + 1);
      AZL_UNROLL for (int pair = 0; pair < kPairs; ++pair) {
        const WinogradPoint& point = kWinogradPoints<kPoints>[pair];
        const Floats odd = combine<kPairs - 1>(point, inputs + 1);
        const Floats even = combine<kPairs - 1>(point, inputs + 2);
        values[2 * pair + 1] = hn::MulAdd(splat(point.powers[1]), odd, even);
        values[2 * pair + 2] = hn::NegMulAdd(splat(point.powers[1]), odd, even);
      }
    }
  }
};

template <int kTaps, int kPoints>
struct OutputTransform {
  static constexpr int kFrom = kPoints;
  static constexpr int kTo = kPoints - kTaps + 1;

  HWY_INLINE static void apply(const Floats* values, Floats* outputs) {
    outputs[kTo - 1] = values[kPoints - 1];
    if constexpr (kPoints > 1) {
      outputs[0] = values[0];
      AZL_UNROLL for (int pair = 0; pair < kPoints / 2 - 1; ++pair) {
        const Floats parts[2] = {hn::Add(values[2 * pair + 1], values[2 * pair + 2]),
                                 hn::Sub(values[2 * pair + 1], values[2 * pair + 2])};
        outputs[0] = hn::Add(outputs[0], parts[0]);
        AZL_UNROLL for (int i = 1; i < kTo; ++i) {
          const Floats power = splat(kWinogradPoints<kPoints>[pair].powers[i]);
          const bool is_first = pair == 0 && i + 1 < kTo;
          outputs[i] =
              is_first ? hn::Mul(power, parts[i % 2]) : hn::MulAdd(power, parts[i % 2], outputs[i]);
        }
      }
    }
  }
};

// Five points are for three taps with stride 2. The outer taps meet the even inputs as a filter of
// two taps, whose two outputs take three products; the middle tap meets the odd inputs directly.
template <>
struct FilterTransform<3, 5> {
  static constexpr int kFrom = 3;
  static constexpr int kTo = 5;

  HWY_INLINE static void apply(const Floats* taps, Floats* values) {
    values[0] = taps[0];
    values[1] = taps[1];
    values[2] = hn::Add(taps[0], taps[2]);
    values[3] = taps[1];
    values[4] = taps[2];
  }
};

template <>
struct InputTransform<3, 5> {
  static constexpr int kFrom = 5;
  static constexpr int kTo = 5;

  HWY_INLINE static void apply(const Floats* inputs, Floats* values) {
    values[0] = hn::Sub(inputs[0], inputs[2]);
    values[1] = inputs[1];
    values[2] = inputs[2];
    values[3] = inputs[3];
    values[4] = hn::Sub(inputs[4], inputs[2]);
  }
};

template <>
struct OutputTransform<3, 5> {
  static constexpr int kFrom = 5;
  static constexpr int kTo = 2;

  HWY_INLINE static void apply(const Floats* values, Floats* outputs) {
    outputs[0] = hn::Add(hn::Add(values[0], values[1]), values[2]);
    outputs[1] = hn::Add(hn::Add(values[4], values[3]), values[2]);
  }
};

}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();
