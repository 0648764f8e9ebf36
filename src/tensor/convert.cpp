// Pairs of the eight common types have a loop each. Any other source is first widened, exactly, to
// a common type, and any other target is narrowed from one, a tile at a time.
#include "tensor/convert.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <type_traits>

#include "tensor/narrow_float.h"
#include "tensor/packed.h"

namespace azl {
namespace {

// A multiple of 4, so that each tile of a packed type begins on a byte.
constexpr int64_t kTile = 256;

// A bool as it is stored. Unlike `bool`, it may hold any byte.
enum class Flag : uint8_t {};

// Applies `function` to unaligned elements. Blocks of a fixed size vectorise without -O3.
template <class From, class To, class Function>
void transform(const void* source, void* target, int64_t count, Function function) {
  constexpr int64_t kBlock = 16;
  const auto* input = static_cast<const std::byte*>(source);
  auto* output = static_cast<std::byte*>(target);
  const auto result_at = [&](int64_t index) {
    From value;
    std::memcpy(&value, input + index * sizeof(From), sizeof(From));
    return static_cast<To>(function(value));
  };
  int64_t done = 0;
  for (; done + kBlock <= count; done += kBlock) {
    std::array<To, kBlock> block;
    for (int64_t i = 0; i < kBlock; ++i) block[i] = result_at(done + i);
    std::memcpy(output + done * sizeof(To), block.data(), sizeof(block));
  }
  for (; done < count; ++done) {
    const To result = result_at(done);
    std::memcpy(output + done * sizeof(To), &result, sizeof(To));
  }
}

template <class From, class To>
void cast_each(const void* source, void* target, int64_t count) {
  transform<From, To>(source, target, count, [](From value) { return value; });
}

template <class Integer, class Float>
Integer truncate_saturating(Float value) {
  using Limits = std::numeric_limits<Integer>;
  constexpr auto kLowest = static_cast<Float>(Limits::min());
  constexpr Float kBeyond = static_cast<Float>((Limits::max() >> 1) + 1) * 2;
  if (value >= kLowest && value < kBeyond) return static_cast<Integer>(value);
  if (value >= kBeyond) return Limits::max();
  return value < kLowest ? Limits::min() : 0;
}

template <class To, class From>
To cast_value(From value) {
  if constexpr (std::is_same_v<From, Flag> || std::is_same_v<To, Flag>) {
    return static_cast<To>(value != From{} ? 1 : 0);
  } else if constexpr (std::is_integral_v<From> || std::is_floating_point_v<To>) {
    return static_cast<To>(value);
  } else if constexpr (std::is_same_v<To, uint64_t>) {
    if (value < 0) return static_cast<To>(truncate_saturating<int64_t>(value));
    return truncate_saturating<uint64_t>(value);
  } else if constexpr (std::is_same_v<To, int64_t>) {
    return truncate_saturating<int64_t>(value);
  } else {
    return static_cast<To>(truncate_saturating<int32_t>(value));
  }
}

// Calls `body(T{})` and returns true if `dtype` is a common type.
template <class Body>
bool with_common_type(DType dtype, const Body& body) {
  // clang-format off
  switch (dtype) {
    case DType::kBool:    body(Flag{});     return true;
    case DType::kInt8:    body(int8_t{});   return true;
    case DType::kUint8:   body(uint8_t{});  return true;
    case DType::kInt32:   body(int32_t{});  return true;
    case DType::kInt64:   body(int64_t{});  return true;
    case DType::kUint64:  body(uint64_t{}); return true;
    case DType::kFloat32: body(float{});    return true;
    case DType::kFloat64: body(double{});   return true;
    default:                                return false;
  }
  // clang-format on
}

bool is_common(DType dtype) {
  return with_common_type(dtype, [](auto) {});
}

void convert_common(DType from, const void* source, DType to, void* target, int64_t count) {
  with_common_type(from, [&]<class From>(From) {
    with_common_type(to, [&]<class To>(To) {
      transform<From, To>(source, target, count, [](From value) { return cast_value<To>(value); });
    });
  });
}

// A tile of a type of at most 8 bits to its compute type.
void widen_codes(DType from, const void* source, void* target, int64_t count) {
  std::array<uint8_t, kTile> codes;
  if (is_sub_byte(from)) {
    unpack_bits(source, bit_width(from), codes.data(), count);
    source = codes.data();
  }
  if (is_float(from)) {
    const float* values = narrow_float_values(from);
    transform<uint8_t, float>(source, target, count, [=](uint8_t code) { return values[code]; });
    return;
  }
  const int sign = is_signed_integer(from) ? 1 << (bit_width(from) - 1) : 0;
  transform<uint8_t, int32_t>(source, target, count,
                              [=](int code) { return (code ^ sign) - sign; });
}

// A tile of an uncommon type to its compute type.
void widen(DType from, const void* source, void* target, int64_t count) {
  switch (from) {
    case DType::kInt16:
      return cast_each<int16_t, int32_t>(source, target, count);
    case DType::kUint16:
      return cast_each<uint16_t, int32_t>(source, target, count);
    case DType::kUint32:
      return cast_each<uint32_t, int64_t>(source, target, count);
    case DType::kFloat16:
      return transform<uint16_t, float>(source, target, count,
                                        [](uint16_t bits) { return float16_to_float(bits); });
    case DType::kBfloat16:
      return transform<uint16_t, float>(source, target, count,
                                        [](uint16_t bits) { return bfloat16_to_float(bits); });
    default:
      return widen_codes(from, source, target, count);
  }
}

// Keeps a trace of the bits that a double cannot hold in its lower places, so that rounding the
// result to a much narrower type gives what rounding `value` would.
double to_sticky_double(uint64_t value) {
  constexpr uint64_t kLowBits = 0x7FF;
  if (value >> 53 != 0 && (value & kLowBits) != 0) value = (value & ~kLowBits) | (kLowBits + 1);
  return static_cast<double>(value);
}

void to_sticky_doubles(DType from, const void* source, double* target, int64_t count) {
  if (from == DType::kUint64) {
    transform<uint64_t, double>(source, target, count, to_sticky_double);
  } else if (from == DType::kInt64) {
    transform<uint64_t, double>(source, target, count, [](uint64_t bits) {
      return bits >> 63 != 0 ? -to_sticky_double(0 - bits) : to_sticky_double(bits);
    });
  } else {
    convert_common(from, source, DType::kFloat64, target, count);
  }
}

// Keeps the low bits of each code, as many as `to` has.
void store_codes(const int32_t* codes, DType to, void* target, int64_t count) {
  if (bit_width(to) == 16) return cast_each<int32_t, uint16_t>(codes, target, count);
  if (bit_width(to) == 8) return convert_common(DType::kInt32, codes, DType::kUint8, target, count);
  std::array<uint8_t, kTile> bytes;
  convert_common(DType::kInt32, codes, DType::kUint8, bytes.data(), count);
  pack_bits(bytes.data(), bit_width(to), target, count);
}

// ONNX leaves a float that is out of an integer type's range undefined, but its tests of the 2-bit
// and 4-bit types hold some, and expect what ml_dtypes gives: zero.
void zero_out_of_range(int32_t* values, DType to, int64_t count) {
  const int32_t span = 1 << bit_width(to);
  const int32_t lowest = is_signed_integer(to) ? -span / 2 : 0;
  for (int64_t i = 0; i < count; ++i) {
    if (values[i] < lowest || values[i] >= lowest + span) values[i] = 0;
  }
}

// A tile of a common type to an uncommon one.
void narrow(DType from, const void* source, DType to, void* target, int64_t count,
            ConvertOptions options) {
  if (from == DType::kFloat32 && to == DType::kFloat16) {
    return transform<float, uint16_t>(source, target, count,
                                      [](float value) { return float_to_float16(value); });
  }
  if (from == DType::kFloat32 && to == DType::kBfloat16) {
    return transform<float, uint16_t>(source, target, count,
                                      [](float value) { return float_to_bfloat16(value); });
  }
  if (to == DType::kUint32) {
    std::array<int64_t, kTile> wide;
    convert_common(from, source, DType::kInt64, wide.data(), count);
    return convert_common(DType::kInt64, wide.data(), DType::kInt32, target, count);
  }
  std::array<int32_t, kTile> codes;
  if (is_float(to)) {
    std::array<double, kTile> values;
    to_sticky_doubles(from, source, values.data(), count);
    for (int64_t i = 0; i < count; ++i) codes[i] = encode_narrow_float(to, values[i], options);
  } else {
    convert_common(from, source, DType::kInt32, codes.data(), count);
    if (is_float(from) && is_sub_byte(to)) zero_out_of_range(codes.data(), to, count);
  }
  store_codes(codes.data(), to, target, count);
}

void convert_tile(DType from, const void* source, DType to, void* target, int64_t count,
                  ConvertOptions options) {
  std::array<int64_t, kTile> wide;
  if (!is_common(from)) {
    if (to == compute_type(from)) return widen(from, source, target, count);
    widen(from, source, wide.data(), count);
    source = wide.data();
    from = compute_type(from);
  }
  if (is_common(to)) return convert_common(from, source, to, target, count);
  narrow(from, source, to, target, count, options);
}

}  // namespace

void convert(DType from, const void* source, DType to, void* target, int64_t count,
             ConvertOptions options) {
  if (!is_numeric_or_bool(from) || !is_numeric_or_bool(to))
    fail("cannot convert {} to {}", from, to);
  if (count <= 0) return;
  if (from == to && from != DType::kBool) {
    std::memmove(target, source, byte_size(from, count));
    return;
  }
  if (is_common(from) && is_common(to)) return convert_common(from, source, to, target, count);
  const auto* input = static_cast<const std::byte*>(source);
  auto* output = static_cast<std::byte*>(target);
  for (int64_t done = 0; done < count; done += kTile) {
    convert_tile(from, input + done / 8 * bit_width(from), to, output + done / 8 * bit_width(to),
                 std::min(kTile, count - done), options);
  }
}

Tensor convert(const Tensor& tensor, DType to, ConvertOptions options) {
  if (tensor.dtype() == to) return tensor.aligned();
  Tensor result(to, tensor.dims());
  convert(tensor.dtype(), tensor.data(), to, result.data(), tensor.count(), options);
  return result;
}

}  // namespace azl
