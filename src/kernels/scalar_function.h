// The functions that elementwise operators apply: the rows of the scalar table.
#pragma once

#include <cstdint>

namespace azl {

// `alpha` and `beta` are attributes of the operator. NaN propagates through every row.
enum class ScalarFunction : uint8_t {
  // One operand.
  kAbs,
  kNegate,
  kSign,
  kFloor,
  kCeil,
  kRound,  // Ties to even.
  kReciprocal,
  kSqrt,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kSinh,
  kCosh,
  kTanh,
  kAsinh,
  kAcosh,
  kAtanh,
  kErf,
  kSigmoid,
  kSoftplus,
  kSilu,
  kGelu,
  kGeluTanh,
  kClamp,        // min(max(x, alpha), beta), on floats. ReLU is the clamp to [0, infinity].
  kLeakyRelu,    // x < 0 ? alpha * x : x
  kHardSigmoid,  // clamp(alpha * x + beta, 0, 1)
  kHardSwish,    // x * clamp(alpha * x + beta, 0, 1)
  kNot,          // Logical on bool, bitwise on integers; likewise kAnd, kOr and kXor.
  kIsNan,
  // Two operands.
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,        // Integers truncate; division by zero gives 0.
  kFloorMod,      // The sign of the divisor.
  kTruncatedMod,  // The sign of the dividend.
  kPow,           // The exponent may be of another type.
  kMinimum,
  kMaximum,
  kAnd,
  kOr,
  kXor,
  kShiftLeft,
  kShiftRight,
  kEqual,
  kLess,
  kLessEqual,
  // Three operands.
  kSelect,  // condition ? a : b, for elements of any type.
};

}  // namespace azl
