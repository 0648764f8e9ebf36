// The casts between the types of real models and the 32-bit types that they compute in.
#include "kernels/cast.h"

#include <cstring>
#include <type_traits>

#include "kernels/simd/memory.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {
namespace {

// `kBlock` converts one vector's worth of elements.
template <class From, class To, void (*kBlock)(const From*, To*)>
void cast_array(const void* source, void* target, int64_t count) {
  const auto* from = static_cast<const From*>(source);
  auto* to = static_cast<To*>(target);
  for (; count >= kLanes; count -= kLanes, from += kLanes, to += kLanes) kBlock(from, to);
  if (count == 0) return;
  From last_from[kLanes] = {};
  To last_to[kLanes];
  std::memcpy(last_from, from, count * sizeof(From));
  kBlock(last_from, last_to);
  std::memcpy(to, last_to, count * sizeof(To));
}

HWY_INLINE void widen_float16(const uint16_t* from, float* to) {
  store(load_float16(from), to);
}

HWY_INLINE void widen_bfloat16(const uint16_t* from, float* to) {
  store(load_bfloat16(from), to);
}

HWY_INLINE void narrow_float16(const float* from, uint16_t* to) {
  store_float16(load(from), to);
}

HWY_INLINE void narrow_bfloat16(const float* from, uint16_t* to) {
  store_bfloat16(load(from), to);
}

// Floats truncate and saturate, and NaN gives 0.
template <class From>
HWY_INLINE Int32s load_integers(const From* from) {
  const auto values = hn::LoadU(hn::Rebind<From, FloatTag>(), from);
  if constexpr (std::is_same_v<From, float>) {
    const auto is_huge = hn::Ge(hn::Abs(values), splat(0x1p31F));
    const Floats safe = hn::IfThenZeroElse(hn::Or(is_huge, hn::IsNaN(values)), values);
    const Int32s sign = hn::BroadcastSignBit(hn::BitCast(Int32Tag(), values));
    const Int32s limit = hn::Xor(sign, hn::Set(Int32Tag(), INT32_MAX));
    return hn::IfThenElse(hn::RebindMask(Int32Tag(), is_huge), limit,
                          hn::ConvertTo(Int32Tag(), safe));
  } else if constexpr (std::is_same_v<From, int32_t>) {
    return values;
  } else {
    return hn::PromoteTo(Int32Tag(), values);
  }
}

template <class From>
HWY_INLINE void to_int32(const From* from, int32_t* to) {
  hn::StoreU(load_integers(from), Int32Tag(), to);
}

template <class From>
HWY_INLINE void integer_to_float(const From* from, float* to) {
  store(hn::ConvertTo(FloatTag(), load_integers(from)), to);
}

HWY_INLINE void store_bytes(Int32s values, uint8_t* to) {
  const hn::Rebind<uint8_t, FloatTag> tag;
  hn::StoreU(hn::DemoteTo(tag, values), tag, to);
}

template <class From>
HWY_INLINE void wrap_to_byte(const From* from, uint8_t* to) {
  store_bytes(hn::And(load_integers(from), hn::Set(Int32Tag(), 0xFF)), to);
}

HWY_INLINE Int32s truth_of(Int32s values) {
  return hn::IfThenZeroElse(hn::Eq(values, hn::Zero(Int32Tag())), hn::Set(Int32Tag(), 1));
}

HWY_INLINE void widen_bool(const uint8_t* from, int32_t* to) {
  hn::StoreU(truth_of(load_integers(from)), Int32Tag(), to);
}

HWY_INLINE void narrow_bool(const int32_t* from, uint8_t* to) {
  store_bytes(truth_of(load_integers(from)), to);
}

HWY_INLINE void float_to_bool(const float* from, uint8_t* to) {
  store_bytes(truth_of(hn::BitCast(Int32Tag(), hn::Abs(load(from)))), to);
}

// Highway lacks the conversions of 64-bit integers. Compilers vectorise a loop of fixed length with
// whatever the target has.
template <class From, class To>
HWY_INLINE void convert_plainly(const From* from, To* to) {
  From values[kLanes];
  std::memcpy(values, from, sizeof(values));
  for (int lane = 0; lane < kLanes; ++lane) to[lane] = static_cast<To>(values[lane]);
}

HWY_INLINE void float_to_int64(const float* from, int64_t* to) {
  const Floats values = load(from);
  if (!hn::AllTrue(FloatTag(), hn::Lt(hn::Abs(values), splat(0x1p31F)))) {
    return convert(DType::kFloat32, from, DType::kInt64, to, kLanes);
  }
  int32_t narrow[kLanes];
  hn::StoreU(hn::ConvertTo(Int32Tag(), values), Int32Tag(), narrow);
  convert_plainly(narrow, to);
}

constexpr int pair_of(DType from, DType to) {
  return static_cast<int>(from) << 8 | static_cast<int>(to);
}

CastFunction find_cast(DType from, DType to) {
  using enum DType;
  switch (pair_of(from, to)) {
    case pair_of(kFloat16, kFloat32):
      return cast_array<uint16_t, float, widen_float16>;
    case pair_of(kBfloat16, kFloat32):
      return cast_array<uint16_t, float, widen_bfloat16>;
    case pair_of(kFloat32, kFloat16):
      return cast_array<float, uint16_t, narrow_float16>;
    case pair_of(kFloat32, kBfloat16):
      return cast_array<float, uint16_t, narrow_bfloat16>;
    case pair_of(kBool, kInt32):
      return cast_array<uint8_t, int32_t, widen_bool>;
    case pair_of(kUint8, kInt32):
      return cast_array<uint8_t, int32_t, to_int32<uint8_t>>;
    case pair_of(kInt8, kInt32):
      return cast_array<int8_t, int32_t, to_int32<int8_t>>;
    case pair_of(kUint8, kFloat32):
      return cast_array<uint8_t, float, integer_to_float<uint8_t>>;
    case pair_of(kInt8, kFloat32):
      return cast_array<int8_t, float, integer_to_float<int8_t>>;
    case pair_of(kInt32, kFloat32):
      return cast_array<int32_t, float, integer_to_float<int32_t>>;
    case pair_of(kInt32, kBool):
      return cast_array<int32_t, uint8_t, narrow_bool>;
    case pair_of(kInt32, kUint8):
    case pair_of(kInt32, kInt8):
      return cast_array<int32_t, uint8_t, wrap_to_byte<int32_t>>;
    case pair_of(kFloat32, kInt32):
      return cast_array<float, int32_t, to_int32<float>>;
    case pair_of(kFloat32, kBool):
      return cast_array<float, uint8_t, float_to_bool>;
    case pair_of(kFloat32, kUint8):
    case pair_of(kFloat32, kInt8):
      return cast_array<float, uint8_t, wrap_to_byte<float>>;
    case pair_of(kInt32, kInt64):
      return cast_array<int32_t, int64_t, convert_plainly>;
    case pair_of(kInt64, kInt32):
      return cast_array<int64_t, int32_t, convert_plainly>;
    case pair_of(kInt64, kFloat32):
      return cast_array<int64_t, float, convert_plainly>;
    case pair_of(kFloat32, kInt64):
      return cast_array<float, int64_t, float_to_int64>;
    case pair_of(kFloat32, kFloat64):
      return cast_array<float, double, convert_plainly>;
    case pair_of(kFloat64, kFloat32):
      return cast_array<double, float, convert_plainly>;
    default:
      return nullptr;
  }
}

}  // namespace
}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();

AZL_EXPORT_KERNELS(CastKernels, {.find = find_cast})
