#include "gpu/generator/prelude.h"

namespace azl::gpu {
namespace {

constexpr std::string_view kOpenCl = R"(
#pragma OPENCL FP_CONTRACT OFF
typedef long i64;
typedef unsigned long u64;
#define KERNEL(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#define FUNCTION static inline
#define GLOBAL __global
#define SHARED __local
#define BUFFER(T, name) __global char* name##_buffer, u64 name##_start
#define OPEN(T, name) __global T* restrict name = (__global T*)(name##_buffer + name##_start);
#define THREAD ((int)get_local_id(0))
#define GROUP ((index_t)get_group_id(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define ATOMIC_MAX(address, value) atomic_max(address, value)
#define bits_of(x) as_uint(x)
#define f32_from_bits(x) as_float((u32)(x))
FUNCTION f32 from_f16(u16 code) { return vload_half(0, (const half*)&code); }
FUNCTION u16 to_f16(f32 x) { u16 code; vstore_half_rte(x, 0, (half*)&code); return code; }
)";

constexpr std::string_view kOpenClFloat64 = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n";

constexpr std::string_view kCudaAndHip = R"(
typedef long long i64;
typedef unsigned long long u64;
#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
#define FUNCTION static __device__ inline
#define GLOBAL
#define SHARED __shared__
#define BUFFER(T, name) T* __restrict__ name
#define OPEN(T, name)
#define THREAD ((int)threadIdx.x)
#define GROUP ((index_t)blockIdx.x)
#define BARRIER() __syncthreads()
#define ATOMIC_MAX(address, value) atomicMax(address, value)
#define bits_of(x) __float_as_uint(x)
#define f32_from_bits(x) __uint_as_float(x)
)";

constexpr std::string_view kCuda = R"(
#define SHUFFLE(x, distance) __shfl_xor_sync(0xFFFFFFFFu, x, distance)
FUNCTION f32 from_f16(u16 code) { f32 x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(code)); return x; }
FUNCTION u16 to_f16(f32 x) { u16 code; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(code) : "f"(x)); return code; }
)";

constexpr std::string_view kHip = R"(
FUNCTION f32 from_f16(u16 code) { return (f32)__builtin_bit_cast(_Float16, code); }
FUNCTION u16 to_f16(f32 x) { return __builtin_bit_cast(u16, (_Float16)x); }
)";

constexpr std::string_view kTypes = R"(
typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned int u32;
typedef float f32;
)";

// The 8-bit formats are described as in tensor/narrow_float.cpp. Their `specials` are 0 for IEEE's,
// 1 for NaN at the top and 2 for NaN at minus zero.
constexpr std::string_view kShared = R"(
#define ALIGNED(bytes) __attribute__((aligned(bytes)))
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define CLAMPED(x, low, high) ((x) < (low) ? (low) : (x) > (high) ? (high) : (x))
#define REAL_f32(x) x##f
#define REAL_f64(x) x
#define INF f32_from_bits(0x7F800000u)
#define NOT_A_NUMBER f32_from_bits(0x7FC00000u)
#define REPORT(value) if (fault[0] == 0) { fault[1] = (i64)(value); fault[0] = 1; }

FUNCTION f32 from_bf16(u16 code) { return f32_from_bits((u32)code << 16); }
FUNCTION u16 to_bf16(f32 x) {
  const u32 bits = bits_of(x);
  return (u16)(x != x ? bits >> 16 | 0x40 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

FUNCTION f32 from_f8(int code, int mantissa_bits, int bias, int largest, int specials) {
  const int size = code & 0x7F;
  const int exponent = size >> mantissa_bits;
  const int one = 1 << mantissa_bits;
  const int significand = (size & (one - 1)) | (exponent > 0 ? one : 0);
  f32 x = significand * f32_from_bits((GREATER(exponent, 1) - bias - mantissa_bits + 127) << 23);
  if (size > largest) x = specials == 0 && size == largest + 1 ? INF : NOT_A_NUMBER;
  if (specials == 2 && code == 0x80) return NOT_A_NUMBER;
  return code >= 0x80 ? -x : x;
}

FUNCTION u8 to_f8(f32 x, int saturates, int mantissa_bits, int bias, int largest, int specials) {
  const u32 bits = bits_of(x);
  const int sign = bits >> 24 & 0x80;
  const int not_a_number = specials == 2 ? 0x80 : sign | (specials == 1 ? 0x7F : 0x7E);
  if (x != x) return not_a_number;
  const int exponent = (int)(bits >> 23 & 0xFF) - 127 + bias;
  const int dropped = LESSER(23 - mantissa_bits + GREATER(1 - exponent, 0), 25);
  const int significand = (bits & 0x7FFFFF) | 0x800000;
  const int rounded = (significand + (1 << (dropped - 1)) - 1 + (significand >> dropped & 1)) >> dropped;
  const int code = (GREATER(exponent - 1, 0) << mantissa_bits) + rounded;
  if (code == 0 && specials == 2) return 0;
  if (code <= largest || saturates) return sign | LESSER(code, largest);
  return specials == 0 ? sign | (largest + 1) : not_a_number;
}

FUNCTION f32 rounded_to_odd(f32 nearest, int is_farther, int is_inexact) {
  return is_inexact ? f32_from_bits((bits_of(nearest) - is_farther) | 1) : nearest;
}

#define TRUNCATED_i32(x) ((x) != (x) ? 0 : (x) >= 0x1p31f ? 0x7FFFFFFF : (x) < -0x1p31f ? -0x7FFFFFFF - 1 : (i32)(x))
#define TRUNCATED_i64(x) ((x) != (x) ? (i64)0 : (x) >= 0x1p63f ? (i64)(~(u64)0 >> 1) : (x) < -0x1p63f ? (i64)((u64)1 << 63) : (i64)(x))
#define TRUNCATED_u64(x) ((x) >= 0x1p64f ? ~(u64)0 : (x) >= 0 ? (u64)(x) : (u64)TRUNCATED_i64(x))

FUNCTION u64 integer_power(u64 base, u64 exponent) {
  u64 result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) result *= (exponent & 1) != 0 ? base : 1;
  return result;
}
)";

}  // namespace

std::string prelude(const Capabilities& device, bool wide) {
  const bool is_opencl = device.dialect == Dialect::kOpenCl;
  std::string text;
  if (is_opencl && device.has_float64) text += kOpenClFloat64;
  text += kTypes;
  if (device.has_float64) text += "typedef double f64;\n";
  text += is_opencl ? kOpenCl : kCudaAndHip;
  if (!is_opencl) text += device.dialect == Dialect::kCuda ? kCuda : kHip;
  text += wide ? "typedef i64 index_t;\n" : "typedef i32 index_t;\n";
  text += kShared;
  return text;
}

}  // namespace azl::gpu
