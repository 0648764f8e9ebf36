// What each row of the scalar table means, as a plain loop for every compute type. The loops under
// simd/ take over where they exist.
#include "kernels/elementwise.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>
#include <type_traits>

#include "base/circular.h"
#include "kernels/dispatch.h"

namespace azl::kernels {
namespace {

using enum ScalarFunction;

constexpr int kPlainCost = 8;
constexpr int kLibraryCost = 64;

// Each of these makes a loop of a lambda that captures nothing. Results of type bool become int32.
template <class T, class Function>
ArrayKernel unary(Function /*function*/, int cost = kPlainCost) {
  const ArrayFunction loop = [](const ArrayCall& call) {
    const auto apply = [alpha = static_cast<T>(call.alpha), beta = static_cast<T>(call.beta)](T x) {
      return Function()(x, alpha, beta);
    };
    const ArrayOperand x = call.operands[0];
    auto* result = static_cast<decltype(+apply(T{}))*>(call.result);
    for (int64_t i = 0, count = call.count; i < count; ++i) result[i] = apply(*x.at<T>(i));
  };
  return {loop, cost};
}

template <class T, class Right = T, class Function>
ArrayKernel binary(Function /*function*/, int cost = kPlainCost) {
  const ArrayFunction loop = [](const ArrayCall& call) {
    const ArrayOperand a = call.operands[0];
    const ArrayOperand b = call.operands[1];
    auto* result = static_cast<decltype(+Function()(T{}, Right{}))*>(call.result);
    for (int64_t i = 0, count = call.count; i < count; ++i) {
      result[i] = Function()(*a.at<T>(i), *b.at<Right>(i));
    }
  };
  return {loop, cost};
}

// For strings and complex128.
void select_widest(const ArrayCall& call) {
  using Element = std::array<char, 16>;
  auto* result = static_cast<Element*>(call.result);
  for (int64_t i = 0; i < call.count; ++i) {
    const ArrayOperand& chosen = call.operands[*call.operands[0].at<int32_t>(i) != 0 ? 1 : 2];
    std::memmove(result + i, chosen.at<Element>(i), sizeof(Element));
  }
}

template <class T>
T clamp(T x, T low, T high) {
  const T raised = x < low ? low : x;
  return raised > high ? high : raised;
}

template <class T>
T sigmoid(T x) {
  const T e = std::exp(-std::abs(x));
  return (x < 0 ? e : 1) / (1 + e);
}

// The library's fmod takes a step for each bit of the quotient. For a short quotient of floats,
// arithmetic on doubles is exact.
template <class T>
T float_truncated_mod(T a, T b) {
  const double quotient = static_cast<double>(a) / b;
  const bool is_exact = std::is_same_v<T, float> && std::abs(quotient) < 0x1p24 && std::isfinite(b);
  if (!is_exact) return std::fmod(a, b);
  return std::copysign(static_cast<T>(a - static_cast<int32_t>(quotient) * static_cast<double>(b)),
                       a);
}

template <class T>
T float_floor_mod(T a, T b) {
  const T remainder = float_truncated_mod(a, b);
  if (remainder == 0) return std::copysign(T{0}, b);
  return (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

// Integer arithmetic is done on uint64, which wraps.
template <class T>
uint64_t bits(T x) {
  return static_cast<uint64_t>(x);
}

template <class T>
bool is_negative(T x) {
  if constexpr (std::is_signed_v<T>) return x < 0;
  return false;
}

template <class T>
T sign(T x) {
  if (is_negative(x)) return static_cast<T>(-1);
  return x > 0 ? 1 : x;
}

template <class T>
T negate(T x) {
  return static_cast<T>(0 - bits(x));
}

template <class T>
bool is_minus_one(T x) {
  return std::is_signed_v<T> && x == static_cast<T>(-1);
}

template <class T>
T divide(T a, T b) {
  if (b == 0) return 0;
  return is_minus_one(b) ? negate(a) : a / b;
}

template <class T>
T truncated_mod(T a, T b) {
  return b == 0 || is_minus_one(b) ? 0 : a % b;
}

template <class T>
T floor_mod(T a, T b) {
  const T remainder = truncated_mod(a, b);
  return remainder != 0 && is_negative(remainder) != is_negative(b) ? remainder + b : remainder;
}

// Divides numbers under 2^31 in size by a positive one, with a multiplication. The multiplier is
// the reciprocal rounded up, whose error is too small to reach the next multiple of 1 / divisor.
class ShortDivider {
 public:
  template <class T>
  static bool takes(T x) {
    return x < kLimit && (!is_negative(x) || static_cast<int64_t>(x) > -kLimit);
  }

  explicit ShortDivider(uint64_t divisor)
      : shift_(kBits + std::bit_width(divisor - 1)),
        multiplier_((uint64_t{1} << shift_) / divisor + 1) {}

  // Rounds towards zero: the shift rounds down, and the product is never a whole number.
  int64_t quotient(int64_t x) const { return (x * multiplier_ >> shift_) + (x < 0 ? 1 : 0); }

 private:
  static constexpr int kBits = 31;
  static constexpr int64_t kLimit = int64_t{1} << kBits;

  int shift_;
  int64_t multiplier_;
};

// Divisors are mostly constants, and dividends mostly indices.
template <class T, ScalarFunction kFunction, T (*kGeneral)(T, T)>
void divide_integers(const ArrayCall& call) {
  const auto [a, b, unused] = call.operands;
  auto* result = static_cast<T*>(call.result);
  const int64_t count = call.count;
  int64_t i = 0;
  if (b.mask == ArrayOperand::kUniform && *b.at<T>(0) > 0 && ShortDivider::takes(*b.at<T>(0))) {
    const auto divisor = static_cast<int64_t>(*b.at<T>(0));
    const ShortDivider divider(divisor);
    for (; i < count && ShortDivider::takes(*a.at<T>(i)); ++i) {
      const auto x = static_cast<int64_t>(*a.at<T>(i));
      const int64_t quotient = divider.quotient(x);
      int64_t remainder = x - quotient * divisor;
      if (kFunction == kFloorMod) remainder += divisor & (remainder >> 63);
      result[i] = static_cast<T>(kFunction == kDivide ? quotient : remainder);
    }
  }
  for (; i < count; ++i) result[i] = kGeneral(*a.at<T>(i), *b.at<T>(i));
}

template <class T>
T shift_left(T a, T b) {
  return bits(b) < 8 * sizeof(T) ? static_cast<T>(bits(a) << b) : 0;
}

template <class T>
T shift_right(T a, T b) {
  if (bits(b) < 8 * sizeof(T)) return a >> b;
  return static_cast<T>(is_negative(a) ? -1 : 0);
}

// A negative power is the truncated reciprocal.
template <class T, class Exponent>
T integer_power(T base, Exponent exponent) {
  if (is_negative(exponent) && base != 1 && !is_minus_one(base)) return 0;
  uint64_t result = 1;
  uint64_t square = bits(base);
  for (uint64_t left = bits(exponent); left != 0; left >>= 1, square *= square) {
    if ((left & 1) != 0) result *= square;
  }
  return static_cast<T>(result);
}

template <class T>
T integer_to_float_power(T base, double exponent) {
  if (exponent == std::trunc(exponent) && std::abs(exponent) < 0x1p63) {
    return integer_power(base, static_cast<int64_t>(exponent));
  }
  using Limits = std::numeric_limits<T>;
  const double result = std::pow(static_cast<double>(base), exponent);
  if (std::isnan(result)) return 0;
  return result < static_cast<double>(Limits::max()) ? static_cast<T>(result) : Limits::max();
}

template <class T, class Exponent>
T power(T base, Exponent exponent) {
  if constexpr (std::is_integral_v<T> && std::is_integral_v<Exponent>) {
    return integer_power(base, exponent);
  } else if constexpr (std::is_integral_v<T>) {
    return integer_to_float_power(base, exponent);
  } else if constexpr (std::is_integral_v<Exponent>) {
    // A large exponent loses its parity on the way to a double.
    const auto size = static_cast<T>(std::pow(std::abs(base), static_cast<double>(exponent)));
    return exponent % 2 != 0 ? std::copysign(size, base) : size;
  } else {
    return static_cast<T>(std::pow(base, exponent));
  }
}

template <class T, class Exponent>
ArrayKernel power_kernel() {
  return binary<T, Exponent>([](T a, Exponent b) { return power(a, b); }, kLibraryCost);
}

template <class T, T (*kFunction)(T)>
ArrayKernel library() {
  return unary<T>([](T x, T, T) { return kFunction(x); }, kLibraryCost);
}

template <class T, T (*kFunction)(T, T)>
ArrayKernel binary_of(int cost = kPlainCost) {
  return binary<T>([](T a, T b) { return kFunction(a, b); }, cost);
}

// clang-format off

// The rows that have no vector loop even for float32.
template <class T>
ArrayKernel find_library_row(ScalarFunction function) {
  switch (function) {
    case kSinh:         return library<T, std::sinh>();
    case kCosh:         return library<T, std::cosh>();
    case kAsinh:        return library<T, std::asinh>();
    case kAcosh:        return library<T, std::acosh>();
    case kAtanh:        return library<T, std::atanh>();
    case kFloorMod:     return binary_of<T, float_floor_mod>(kLibraryCost);
    case kTruncatedMod: return binary_of<T, float_truncated_mod>(kLibraryCost);
    default:            return {};
  }
}

template <class T>
ArrayKernel find_ordering_row(ScalarFunction function) {
  switch (function) {
    case kSign:      return unary<T>([](T x, T, T) { return sign(x); });
    case kIsNan:     return unary<T>([](T x, T, T) { return x != x; });
    case kMinimum:   return binary<T>([](T a, T b) { return b < a || b != b ? b : a; });
    case kMaximum:   return binary<T>([](T a, T b) { return b > a || b != b ? b : a; });
    case kEqual:     return binary<T>([](T a, T b) { return a == b; });
    case kLess:      return binary<T>([](T a, T b) { return a < b; });
    case kLessEqual: return binary<T>([](T a, T b) { return a <= b; });
    case kPow:       return power_kernel<T, T>();
    default:         return {};
  }
}

template <class T>
ArrayKernel find_integer_row(ScalarFunction function) {
  switch (function) {
    case kAbs:          return unary<T>([](T x, T, T) { return is_negative(x) ? negate(x) : x; });
    case kNegate:       return unary<T>([](T x, T, T) { return negate(x); });
    case kNot:          return unary<T>([](T x, T, T) { return ~x; });
    case kAdd:          return binary<T>([](T a, T b) { return T(bits(a) + bits(b)); });
    case kSubtract:     return binary<T>([](T a, T b) { return T(bits(a) - bits(b)); });
    case kMultiply:     return binary<T>([](T a, T b) { return T(bits(a) * bits(b)); });
    case kAnd:          return binary<T>([](T a, T b) { return a & b; });
    case kOr:           return binary<T>([](T a, T b) { return a | b; });
    case kXor:          return binary<T>([](T a, T b) { return a ^ b; });
    case kDivide:       return {divide_integers<T, kDivide, divide>, kLibraryCost};
    case kFloorMod:     return {divide_integers<T, kFloorMod, floor_mod>, kLibraryCost};
    case kTruncatedMod: return {divide_integers<T, kTruncatedMod, truncated_mod>, kLibraryCost};
    case kShiftLeft:    return binary_of<T, shift_left>();
    case kShiftRight:   return binary_of<T, shift_right>();
    default:            return find_ordering_row<T>(function);
  }
}

double softplus(double x) { return (x > 0 ? x : 0) + std::log1p(std::exp(-std::abs(x))); }
double hard_sigmoid(double x, double a, double b) { return clamp(a * x + b, 0.0, 1.0); }
double gelu(double x) { return x * (0.5 * std::erfc(-x / std::numbers::sqrt2)); }

double gelu_tanh(double x) {
  constexpr double kScale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * sigmoid(kScale * (x + 0.044715 * x * x * x));
}

ArrayKernel find_float64_row(ScalarFunction function) {
  using T = double;
  switch (function) {
    case kFloor:       return library<T, std::floor>();
    case kCeil:        return library<T, std::ceil>();
    case kRound:       return library<T, std::nearbyint>();
    case kExpm1:       return library<T, std::expm1>();
    case kLog1p:       return library<T, std::log1p>();
    case kSin:         return library<T, sine_of>();
    case kCos:         return library<T, cosine_of>();
    case kTan:         return library<T, std::tan>();
    case kAsin:        return library<T, std::asin>();
    case kAcos:        return library<T, std::acos>();
    case kAtan:        return library<T, std::atan>();
    case kErf:         return library<T, std::erf>();
    case kSoftplus:    return library<T, softplus>();
    case kGelu:        return library<T, gelu>();
    case kGeluTanh:    return library<T, gelu_tanh>();
    case kLeakyRelu:   return unary<T>([](T x, T a, T) { return x < 0 ? a * x : x; });
    case kHardSigmoid: return unary<T>([](T x, T a, T b) { return hard_sigmoid(x, a, b); });
    case kHardSwish:   return unary<T>([](T x, T a, T b) { return x * hard_sigmoid(x, a, b); });
    default:           break;
  }
  const ArrayKernel kernel = find_library_row<T>(function);
  return kernel.function != nullptr ? kernel : find_ordering_row<T>(function);
}

// clang-format on

}  // namespace

ArrayKernel find_array_kernel(ScalarFunction function, DType dtype) {
  const ArrayKernel vectorised = active<ElementwiseKernels>().find(function, dtype);
  if (vectorised.function != nullptr) return vectorised;
  if (function == kSelect) return {select_widest, kPlainCost};
  return with_compute_type(dtype, [function]<class T>(T) {
    if constexpr (std::is_same_v<T, float>) {
      return find_library_row<T>(function);
    } else if constexpr (std::is_same_v<T, double>) {
      return find_float64_row(function);
    } else {
      return find_integer_row<T>(function);
    }
  });
}

ArrayKernel find_power_kernel(DType base, DType exponent) {
  return with_compute_type(base, [exponent]<class T>(T) {
    if (exponent == DType::kFloat64) return power_kernel<T, double>();
    return exponent == DType::kInt64 ? power_kernel<T, int64_t>() : power_kernel<T, uint64_t>();
  });
}

}  // namespace azl::kernels
