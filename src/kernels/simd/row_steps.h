// Loops over a row of floats whose body is written once, for whole vectors and for the tail.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/simd/math.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {

struct Whole {
  HWY_INLINE Floats read(const float* source) const { return load(source); }
  HWY_INLINE void write(Floats values, float* target) const { store(values, target); }
  HWY_INLINE Floats padded(Floats values, float /*filler*/) const { return values; }
};

struct Tail {
  int64_t count;

  HWY_INLINE Floats read(const float* source) const { return load_partial(source, count); }
  HWY_INLINE void write(Floats values, float* target) const {
    store_partial(values, target, count);
  }
  HWY_INLINE Floats padded(Floats values, float filler) const {
    return hn::IfThenElse(hn::FirstN(FloatTag(), count), values, splat(filler));
  }
};

template <class Body>
HWY_INLINE void for_vectors(int64_t size, const Body& body) {
  int64_t i = 0;
  for (; i + kLanes <= size; i += kLanes) body(i, Whole());
  if (i < size) body(i, Tail{size - i});
}

// Adds up `term(i, step)` over a row, in two chains that hide the latency of addition. Sums are
// kept in float32 vectors over a stretch of the row and in a double across stretches, so that long
// rows lose no accuracy.
template <class Term>
HWY_INLINE double sum_over(int64_t size, const Term& term) {
  constexpr int64_t kStretch = 256 * kLanes;
  double total = 0;
  for (int64_t i = 0; i < size;) {
    const int64_t end = std::min(size, i + kStretch);
    Floats even = splat(0);
    Floats odd = splat(0);
    for (; i + 2 * kLanes <= end; i += 2 * kLanes) {
      even = hn::Add(even, term(i, Whole()));
      odd = hn::Add(odd, term(i + kLanes, Whole()));
    }
    for (; i < end; i += kLanes) {
      const Tail tail{std::min<int64_t>(end - i, kLanes)};
      even = hn::Add(even, tail.padded(term(i, tail), 0));
    }
    total += sum_of_lanes(hn::Add(even, odd));
  }
  return total;
}

}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();
