// Half vectors, for channels that end in the first half of one. Counts such as 24, 40 and 72 are
// usual, and a core that runs 512-bit operations in two halves does these in half the time.
#pragma once

#include "kernels/simd/memory.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {

constexpr bool kUsesHalfVectors = kIsa == Isa::kAvx512;

HWY_INLINE Floats widened(Floats values) {
  return values;
}

HWY_INLINE Floats narrowed(FloatTag /*tag*/, Floats values) {
  return values;
}

#if HWY_TARGET == HWY_AVX3

using HalfTag = hn::Half<FloatTag>;

// The upper lanes are zero.
HWY_INLINE Floats widened(hn::Vec<HalfTag> values) {
  return hn::ZeroExtendVector(FloatTag(), values);
}

HWY_INLINE hn::Vec<HalfTag> narrowed(HalfTag tag, Floats values) {
  return hn::LowerHalf(tag, values);
}

#else

using HalfTag = FloatTag;

#endif

}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();
