// The rows mean what those of kernels/elementwise.cpp and tensor/convert.cpp do.
#include "gpu/generator/scalars.h"

#include <algorithm>
#include <cctype>
#include <cmath>

namespace azl::gpu {
namespace {

using enum ScalarFunction;

// The last arguments of from_f8 and to_f8; empty for other types.
std::string_view float8_format(DType dtype) {
  // clang-format off
  switch (dtype) {
    case DType::kFloat8E4M3FN:   return "3, 7, 0x7E, 1";
    case DType::kFloat8E4M3FNUZ: return "3, 8, 0x7F, 2";
    case DType::kFloat8E5M2:     return "2, 15, 0x7B, 0";
    case DType::kFloat8E5M2FNUZ: return "2, 16, 0x7F, 2";
    default:                     return {};
  }
  // clang-format on
}

bool is_narrow_float(DType dtype) {
  return is_float(dtype) && bit_width(dtype) < 32;
}

// clang-format off

std::string_view common_row(ScalarFunction function) {
  switch (function) {
    case kSign:      return "$a < 0 ? ($T)-1 : $a > 0 ? ($T)1 : $a";
    case kIsNan:     return "$a != $a";
    case kMinimum:   return "$b < $a || $b != $b ? $b : $a";
    case kMaximum:   return "$b > $a || $b != $b ? $b : $a";
    case kEqual:     return "$a == $b";
    case kLess:      return "$a < $b";
    case kLessEqual: return "$a <= $b";
    default:         return {};
  }
}

// Sums and products are unsigned, which wraps.
std::string_view integer_row(ScalarFunction function, DType dtype) {
  switch (function) {
    case kAbs:          return "$a < 0 ? ($T)(0 - ($U)$a) : $a";
    case kNegate:       return "($T)(0 - ($U)$a)";
    case kNot:          return dtype == DType::kBool ? "!$a" : "~$a";
    case kAdd:          return "($T)(($U)$a + ($U)$b)";
    case kSubtract:     return "($T)(($U)$a - ($U)$b)";
    case kMultiply:     return "($T)(($U)$a * ($U)$b)";
    case kAnd:          return "$a & $b";
    case kOr:           return "$a | $b";
    case kXor:          return "$a ^ $b";
    case kDivide:       return "$b == 0 ? 0 : $b < 0 && $b == -1 ? ($T)(0 - ($U)$a) : $a / $b";
    case kTruncatedMod: return "$b == 0 || ($b < 0 && $b == -1) ? 0 : $a % $b";
    case kFloorMod:     return "$b == 0 || ($b < 0 && $b == -1) ? 0 : "
                               "$a % $b + ($a % $b != 0 && ($a < 0) != ($b < 0) ? $b : 0)";
    case kShiftLeft:    return "(u64)$b < 8 * sizeof($T) ? ($T)(($U)$a << $b) : 0";
    case kShiftRight:   return "(u64)$b < 8 * sizeof($T) ? $a >> $b : $a < 0 ? ($T)-1 : 0";
    default:            return common_row(function);
  }
}

std::string_view float_row(ScalarFunction function, DType dtype) {
  switch (function) {
    case kAbs:          return "fabs($a)";
    case kNegate:       return "-$a";
    case kRound:        return "rint($a)";
    case kReciprocal:   return "1 / $a";
    case kSigmoid:      return "1 / (1 + exp(-$a))";
    case kSoftplus:     return "GREATER($a, 0) + log1p(exp(-fabs($a)))";
    case kSilu:         return "$a * (1 / (1 + exp(-$a)))";
    case kGelu:         return is_narrow_float(dtype)
                            ? "$a * fma(erf($a * 0.70710678f), 0.5f, 0.5f)"
                            : "$a * (REAL_$T(0.5) * erfc($a * REAL_$T(-0.70710678118654752)))";
    case kGeluTanh:     return "$a * (1 / (1 + exp(REAL_$T(-1.5957691216057308) * "
                               "($a + REAL_$T(0.044715) * $a * $a * $a))))";
    case kClamp:        return "$a > $beta || ($a == $a && $alpha > $beta) ? $beta : $a < $alpha ? $alpha : $a";
    case kLeakyRelu:    return "$a < 0 ? $alpha * $a : $a";
    case kHardSigmoid:  return "CLAMPED($alpha * $a + $beta, 0, 1)";
    case kHardSwish:    return "$a * CLAMPED($alpha * $a + $beta, 0, 1)";
    case kAdd:          return "$a + $b";
    case kSubtract:     return "$a - $b";
    case kMultiply:     return "$a * $b";
    case kDivide:       return "$a / $b";
    case kTruncatedMod: return "fmod($a, $b)";
    case kFloorMod:     return "fmod($a, $b) == 0 ? copysign(($T)0, $b) : "
                               "fmod($a, $b) + (($a < 0) != ($b < 0) ? $b : 0)";
    default:            break;
  }
  // The rest have their C names.
  return common_row(function).empty() ? "$name($a)" : common_row(function);
}

// clang-format on

// A negative power of an integer is the truncated reciprocal.
std::string_view power_row(DType base, DType exponent) {
  if (is_float(base) && is_float(exponent)) {
    return exponent == DType::kFloat64 ? "($T)pow((f64)$a, $b)" : "pow($a, ($T)$b)";
  }
  if (is_float(base)) return "copysign(pow(fabs($a), ($T)$b), ($b & 1) != 0 ? $a : ($T)1)";
  if (!is_float(exponent)) {
    return "$b < 0 && $a != 1 && !($a < 0 && $a == -1) ? 0 : ($T)integer_power((u64)$a, (u64)$b)";
  }
  return "$b != trunc($b) || fabs($b) >= 0x1p63f ? TRUNCATED_$T(pow((f64)$a, (f64)$b)) : "
         "$b < 0 && $a != 1 && !($a < 0 && $a == -1) ? 0 : "
         "($T)integer_power((u64)$a, (u64)(i64)$b)";
}

// A float32 from which a narrower type gets the value that it would get from `x` directly.
Text sticky_float(DType from, const Text& x) {
  if (compute_type(from) == DType::kFloat32 || bit_width(from) <= 16) return "(f32)" + x;
  const std::string_view pattern =
      is_float(from) ? "rounded_to_odd((f32)$x, fabs((f64)(f32)$x) > fabs($x), "
                       "fabs((f64)(f32)$x - $x) > 0)"
                     : "rounded_to_odd((f32)$x, $x < 0 ? TRUNCATED_$T((f32)$x) < $x : "
                       "TRUNCATED_$T((f32)$x) > $x, TRUNCATED_$T((f32)$x) != $x)";
  return filled(pattern, {{"x", x}, {"T", arithmetic_type(from)}});
}

}  // namespace

Text filled(std::string_view pattern, Substitutions values) {
  Text text;
  for (size_t mark = pattern.find('$'); mark != Text::npos; mark = pattern.find('$')) {
    size_t end = mark + 1;
    while (end < pattern.size() && (std::isalpha(pattern[end]) != 0 || pattern[end] == '_')) ++end;
    const std::string_view name = pattern.substr(mark + 1, end - mark - 1);
    const auto* found =
        std::ranges::find_if(values, [&](const auto& value) { return value.first == name; });
    AZL_ASSERT(found != values.end());
    text += pattern.substr(0, mark);
    text += found->second;
    pattern.remove_prefix(end);
  }
  return text += pattern;
}

bool has_storage_type(DType dtype) {
  if (is_float(dtype)) return bit_width(dtype) >= 16 || !float8_format(dtype).empty();
  return dtype == DType::kBool || (is_integer(dtype) && !is_sub_byte(dtype));
}

Text storage_type(DType dtype) {
  const bool is_native_float = is_float(dtype) && !is_narrow_float(dtype);
  const char kind = is_native_float ? 'f' : is_signed_integer(dtype) ? 'i' : 'u';
  return formatted("{}{}", kind, bit_width(dtype));
}

Text arithmetic_type(DType dtype) {
  return storage_type(compute_type(dtype));
}

Text widened(DType dtype, const Text& stored) {
  if (dtype == compute_type(dtype)) return stored;
  if (dtype == DType::kBool) return formatted("(i32)({} != 0)", stored);
  if (dtype == DType::kFloat16) return formatted("from_f16({})", stored);
  if (dtype == DType::kBfloat16) return formatted("from_bf16({})", stored);
  if (is_float(dtype)) return formatted("from_f8({}, {})", stored, float8_format(dtype));
  return formatted("({}){}", arithmetic_type(dtype), stored);
}

Text narrowed(DType dtype, const Text& value) {
  if (dtype == DType::kBool) return formatted("(u8)(({}) != 0)", value);
  if (dtype == DType::kFloat16) return formatted("to_f16({})", value);
  if (dtype == DType::kBfloat16) return formatted("to_bf16({})", value);
  if (is_narrow_float(dtype)) return formatted("to_f8({}, 0, {})", value, float8_format(dtype));
  return formatted("({})({})", storage_type(dtype), value);
}

Text rounded(DType dtype, const Text& value) {
  return widened(dtype, narrowed(dtype, value));
}

Text real_literal(DType dtype, double value) {
  const bool is_double = dtype == DType::kFloat64;
  if (!is_double) value = static_cast<float>(value);
  const Text type = arithmetic_type(dtype);
  if (std::isnan(value)) return formatted("({})NOT_A_NUMBER", type);
  if (std::isinf(value)) return formatted("({}){}INF", type, value < 0 ? "-" : "");
  return formatted("({:a}{})", value, is_double ? "" : "f");
}

Text lowest_value(DType dtype) {
  if (is_float(dtype)) return real_literal(dtype, -INFINITY);
  return is_signed_integer(dtype) ? formatted("(-{} - 1)", highest_value(dtype)) : "0";
}

Text highest_value(DType dtype) {
  if (is_float(dtype)) return real_literal(dtype, INFINITY);
  const int bits =
      dtype == DType::kBool ? 1 : bit_width(dtype) - (is_signed_integer(dtype) ? 1 : 0);
  return formatted("({})(~(u64)0 >> {})", arithmetic_type(dtype), 64 - bits);
}

Text applied(const Elementwise& op, std::span<const DType> types, const Texts& operands) {
  if (op.function == kSelect) {
    return formatted("({} ? {} : {})", operands[0], operands[1], operands[2]);
  }
  const DType dtype = types.front();
  const std::string_view row = op.function == kPow ? power_row(dtype, types.back())
                               : is_float(dtype)   ? float_row(op.function, dtype)
                                                   : integer_row(op.function, dtype);
  AZL_ASSERT(!row.empty());
  const auto attribute = [&](double value) {
    return is_float(dtype) ? real_literal(dtype, value) : Text();
  };
  return formatted("({})", filled(row, {{"a", operands.front()},
                                        {"b", operands.back()},
                                        {"alpha", attribute(op.alpha)},
                                        {"beta", attribute(op.beta)},
                                        {"name", Text(to_string(op.function))},
                                        {"T", arithmetic_type(dtype)},
                                        {"U", formatted("u{}", bit_width(compute_type(dtype)))}}));
}

Text applied(ScalarFunction function, DType dtype, const Text& a, const Text& b) {
  return applied(Elementwise{function}, std::vector{dtype, dtype}, {a, b});
}

Text multiply_add(DType dtype, const Text& a, const Text& b, const Text& addend) {
  if (is_float(dtype)) return formatted("fma({}, {}, {})", a, b, addend);
  return applied(kAdd, dtype, applied(kMultiply, dtype, a, b), addend);
}

Text cubic_weight(DType dtype, double coefficient) {
  return filled(
      "(d < 1 ? (($a + 2) * d - ($a + 3)) * d * d + 1 : "
      "d < 2 ? $a * (d - 1) * (d - 2) * (d - 2) : 0)",
      {{"a", real_literal(dtype, coefficient)}});
}

Text converted(DType from, const Cast& cast, const Text& operand) {
  const DType to = cast.to;
  if (is_narrow_float(to)) {
    const Text value = sticky_float(from, operand);
    if (!cast.options.saturate || float8_format(to).empty()) return rounded(to, value);
    return widened(to, formatted("to_f8({}, 1, {})", value, float8_format(to)));
  }
  if (!is_float(from) || !is_integer(to)) return rounded(to, operand);
  return rounded(to, formatted("TRUNCATED_{}({})", arithmetic_type(to), operand));
}

}  // namespace azl::gpu
