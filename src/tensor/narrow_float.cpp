#include "tensor/narrow_float.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace azl {
namespace {

// Which codes a format keeps for values that are not finite.
enum class Specials : uint8_t {
  kIeee,            // The highest exponent holds infinity and the NaNs.
  kNanAtTop,        // All ones is NaN.
  kNanAtMinusZero,  // The sign bit alone is NaN.
  kNone,
};

struct Format {
  int exponent_bits;
  int mantissa_bits;
  int bias;
  Specials specials;

  uint32_t sign_bit() const { return 1U << (exponent_bits + mantissa_bits); }

  uint32_t largest_finite() const {
    if (specials == Specials::kIeee) return sign_bit() - 1 - (1U << mantissa_bits);
    return sign_bit() - (specials == Specials::kNanAtTop ? 2 : 1);
  }
};

Format format_of(DType dtype) {
  switch (dtype) {
    case DType::kFloat16:
      return {5, 10, 15, Specials::kIeee};
    case DType::kBfloat16:
      return {8, 7, 127, Specials::kIeee};
    case DType::kFloat8E4M3FN:
      return {4, 3, 7, Specials::kNanAtTop};
    case DType::kFloat8E4M3FNUZ:
      return {4, 3, 8, Specials::kNanAtMinusZero};
    case DType::kFloat8E5M2:
      return {5, 2, 15, Specials::kIeee};
    case DType::kFloat8E5M2FNUZ:
      return {5, 2, 16, Specials::kNanAtMinusZero};
    case DType::kFloat6E2M3:
      return {2, 3, 1, Specials::kNone};
    case DType::kFloat6E3M2:
      return {3, 2, 3, Specials::kNone};
    default:
      AZL_ASSERT(dtype == DType::kFloat4E2M1);
      return {2, 1, 1, Specials::kNone};
  }
}

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

float decode_magnitude(const Format& format, uint32_t code) {
  if (code > format.largest_finite()) {
    const bool infinite = format.specials == Specials::kIeee && code == format.largest_finite() + 1;
    return infinite ? kInfinity : kNan;
  }
  const auto exponent = static_cast<int>(code >> format.mantissa_bits);
  const uint32_t implicit_one = 1U << format.mantissa_bits;
  const uint32_t significand = (code & (implicit_one - 1)) | (exponent > 0 ? implicit_one : 0);
  return std::ldexp(static_cast<float>(significand),
                    std::max(exponent, 1) - format.bias - format.mantissa_bits);
}

float decode(DType dtype, uint32_t code) {
  if (dtype == DType::kFloat8E8M0) {
    return code == 0xFF ? kNan : std::ldexp(1.0F, static_cast<int>(code) - 127);
  }
  const Format format = format_of(dtype);
  if (format.specials == Specials::kNanAtMinusZero && code == format.sign_bit()) return kNan;
  const float magnitude = decode_magnitude(format, code & (format.sign_bit() - 1));
  return (code & format.sign_bit()) != 0 ? -magnitude : magnitude;
}

// The code of the nearest value, ties to even, as if the exponent had no upper bound.
uint64_t round_magnitude(const Format& format, double magnitude) {
  const auto bits = std::bit_cast<uint64_t>(magnitude);
  const int exponent = static_cast<int>(bits >> 52) - 1023 + format.bias;
  const int dropped = 52 - format.mantissa_bits + std::max(1 - exponent, 0);
  if (dropped > 53) return 0;
  const uint64_t implicit_one = uint64_t{1} << 52;
  const uint64_t significand = (bits & (implicit_one - 1)) | implicit_one;
  const uint64_t under_half = (uint64_t{1} << (dropped - 1)) - 1;
  const uint64_t rounded = (significand + under_half + ((significand >> dropped) & 1)) >> dropped;
  // The implicit one of `rounded` carries into the exponent.
  return (static_cast<uint64_t>(std::max(exponent - 1, 0)) << format.mantissa_bits) + rounded;
}

uint32_t encode_nan(const Format& format, uint32_t sign) {
  switch (format.specials) {
    case Specials::kIeee:
      return sign | (format.largest_finite() + 1) | (1U << (format.mantissa_bits - 1));
    case Specials::kNanAtTop:
      return sign | (format.sign_bit() - 1);
    case Specials::kNanAtMinusZero:
      return format.sign_bit();
    default:
      return sign ^ format.sign_bit();  // The zero that onnx's reference gives.
  }
}

uint32_t encode(const Format& format, double value, bool saturate) {
  const uint32_t sign = std::signbit(value) ? format.sign_bit() : 0;
  if (std::isnan(value)) return encode_nan(format, sign);
  const uint64_t code = round_magnitude(format, std::fabs(value));
  if (code == 0 && format.specials == Specials::kNanAtMinusZero) return 0;
  if (code <= format.largest_finite()) return sign | static_cast<uint32_t>(code);
  if (saturate || format.specials == Specials::kNone) return sign | format.largest_finite();
  if (format.specials == Specials::kIeee) return sign | (format.largest_finite() + 1);
  return encode_nan(format, sign);
}

// The sign is ignored, as the specification allows.
uint32_t encode_power_of_two(double value, ConvertOptions options) {
  constexpr uint32_t kNanCode = 0xFF;
  const double magnitude = std::fabs(value);
  if (std::isnan(value)) return kNanCode;
  if (magnitude < 0x1p-127) return options.saturate ? 0 : kNanCode;
  if (magnitude > 0x1p127) return options.saturate ? 0xFE : kNanCode;
  uint64_t bits = std::bit_cast<uint64_t>(magnitude);
  if (options.rounding == ConvertOptions::Rounding::kUp) bits += (uint64_t{1} << 52) - 1;
  if (options.rounding == ConvertOptions::Rounding::kNearest) bits += uint64_t{1} << 51;
  return static_cast<uint32_t>(bits >> 52) - 1023 + 127;
}

}  // namespace

const float* narrow_float_values(DType dtype) {
  constexpr auto kFirst = static_cast<size_t>(DType::kFloat8E4M3FN);
  constexpr auto kLast = static_cast<size_t>(DType::kFloat6E3M2);
  static const auto tables = [] {
    std::array<std::array<float, 256>, kLast - kFirst + 1> values{};
    for (size_t type = kFirst; type <= kLast; ++type) {
      if (!is_float(static_cast<DType>(type))) continue;
      for (uint32_t code = 0; code < 256; ++code) {
        values[type - kFirst][code] = decode(static_cast<DType>(type), code);
      }
    }
    return values;
  }();
  AZL_ASSERT(is_float(dtype) && bit_width(dtype) <= 8);
  return tables[static_cast<size_t>(dtype) - kFirst].data();
}

uint16_t encode_narrow_float(DType dtype, double value, ConvertOptions options) {
  if (dtype == DType::kFloat8E8M0)
    return static_cast<uint16_t>(encode_power_of_two(value, options));
  const bool saturate = options.saturate && dtype != DType::kFloat16 && dtype != DType::kBfloat16;
  return static_cast<uint16_t>(encode(format_of(dtype), value, saturate));
}

}  // namespace azl
