// The kinds of work along an axis, shared by the operators and their kernels.
#pragma once

#include <cstdint>

namespace azl {

enum class Reduction : uint8_t { kSum, kMean, kProduct, kMinimum, kMaximum };

// NaN beats every number.
struct ArgSearch {
  bool largest = true;
  bool last = false;  // Which of several equals wins.

  bool operator==(const ArgSearch&) const = default;
};

struct Accumulation {
  enum class Kind : uint8_t { kSum, kProduct, kLogSumExp };

  Kind kind = Kind::kSum;
  bool exclusive = false;  // Whether an element's result leaves that element out.
  bool reverse = false;

  bool operator==(const Accumulation&) const = default;
};

}  // namespace azl
