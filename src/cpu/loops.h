// Small aids for the loops of general kernels.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <type_traits>

#include "base/integers.h"
#include "tensor/tensor.h"

namespace azl::cpu {

// Counts through the coordinates of a non-empty array in row-major order.
class Odometer {
 public:
  Odometer(IntSpan dims, int64_t position) : dims_(dims) {
    for (size_t axis = dims.size(); axis-- > 0; position /= dims[axis]) {
      coordinates_[axis] = position % dims[axis];
    }
  }

  int64_t operator[](size_t axis) const { return coordinates_[axis]; }

  void advance() {
    for (size_t axis = dims_.size(); axis-- > 0;) {
      if (++coordinates_[axis] < dims_[axis]) return;
      coordinates_[axis] = 0;
    }
  }

 private:
  IntSpan dims_;
  std::array<int64_t, kMostAxes> coordinates_;
};

// How many items make a range for Threads::for_ranges, where a unit of `cost` is about one simple
// scalar step.
inline int64_t grain_for_cost(int64_t cost) {
  return ceil_div(int64_t{16384}, std::max<int64_t>(cost, 1));
}

// Calls `body(size)`, with the size as a compile-time constant if it is that of a register, so that
// a memcpy of it is one move.
template <class Body>
void with_copy_size(int64_t bytes, const Body& body) {
  switch (bytes) {
    case 1:
      return body(std::integral_constant<int64_t, 1>());
    case 2:
      return body(std::integral_constant<int64_t, 2>());
    case 4:
      return body(std::integral_constant<int64_t, 4>());
    case 8:
      return body(std::integral_constant<int64_t, 8>());
    default:
      return body(bytes);
  }
}

// A type in which sums and products of T wrap, where signed overflow would be undefined.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <class T>
constexpr auto kWrappingAdd =
    [](T a, T b) { return static_cast<T>(Wrapping<T>(a) + Wrapping<T>(b)); };

// y[i] = combine(y[i], x[i]), in groups of a fixed length, which compilers vectorise.
template <class T, class Combine>
void combine_into(T* y, const T* x, int64_t count, Combine combine) {
  constexpr int64_t kGroup = 16 / sizeof(T);
  const int64_t whole = count - count % kGroup;

#pragma GCC unroll 2
  for (int64_t i = 0; i < whole; i += kGroup) {
    T group[kGroup];
    for (int j = 0; j < kGroup; ++j) group[j] = combine(y[i + j], x[i + j]);
    std::memcpy(y + i, group, sizeof(group));
  }
  for (int64_t i = whole; i < count; ++i) y[i] = combine(y[i], x[i]);
}

}  // namespace azl::cpu
