#include "kernels/quantize.h"

#include "kernels/simd/bytes.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {
namespace {

void quantize(const float* values, const ByteCoding& coding, uint8_t* codes, int64_t count) {
  const Quantizer quantizer({coding});
  for_each_vector_of(count, [=](int64_t at, auto lanes) HWY_ATTR {
    store_low_bytes(quantizer.codes(load_floats(values + at, lanes)), codes + at, lanes);
  });
}

void dequantize(const uint8_t* codes, const ByteCoding& coding, float* values, int64_t count) {
  const Dequantizer dequantizer(coding);
  for_each_vector_of(count, [=](int64_t at, auto lanes) HWY_ATTR {
    store_floats(dequantizer.values(load_bytes(codes + at, lanes)), values + at, lanes);
  });
}

// As integers, the bits of positive floats are in order and above all others where they are signed;
// the same holds for negative floats where they are unsigned. NaN lies beyond infinity in both.
ValueRange range(const float* values, int64_t count) {
  Int32s positive = hn::Zero(Int32Tag());
  Uint32s negative = hn::BitCast(Uint32Tag(), splat(-0.0F));
  for_each_vector_of(count, [&](int64_t at, auto lanes) HWY_ATTR {
    const Floats x = load_floats(values + at, lanes);
    positive = hn::Max(positive, hn::BitCast(Int32Tag(), x));
    negative = hn::Max(negative, hn::BitCast(Uint32Tag(), x));
  });
  const float lowest = -maximum_of_lanes(hn::Abs(hn::BitCast(FloatTag(), negative)));
  const float highest = maximum_of_lanes(hn::BitCast(FloatTag(), positive));
  if (std::isnan(lowest)) return {lowest, lowest};
  return {std::isnan(highest) ? highest : lowest, highest};
}

}  // namespace
}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();

AZL_EXPORT_KERNELS(QuantizeKernels,
                   {.quantize = quantize, .dequantize = dequantize, .range = range})
