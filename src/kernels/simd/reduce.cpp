#include "kernels/reduce.h"

#include "kernels/simd/math.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {
namespace {

struct Sum {
  static constexpr float kIdentity = -0.0F;
  static HWY_INLINE Floats combine(Floats a, Floats b) { return hn::Add(a, b); }
  static HWY_INLINE float across(Floats x) { return sum_of_lanes(x); }
};

struct Product {
  static constexpr float kIdentity = 1;
  static HWY_INLINE Floats combine(Floats a, Floats b) { return hn::Mul(a, b); }
  static HWY_INLINE float across(Floats x) {
    float lanes[kLanes];
    store(x, lanes);
    float result = 1;
    for (const float lane : lanes) result *= lane;
    return result;
  }
};

struct Max {
  static constexpr float kIdentity = -kInfinity;
  static HWY_INLINE Floats combine(Floats a, Floats b) { return maximum(a, b); }
  static HWY_INLINE float across(Floats x) { return maximum_of_lanes(x); }
};

struct Min {
  static constexpr float kIdentity = kInfinity;
  static HWY_INLINE Floats combine(Floats a, Floats b) { return minimum(a, b); }
  static HWY_INLINE float across(Floats x) { return -maximum_of_lanes(hn::Neg(x)); }
};

// A tree over vectors that are `stride` apart, which hides the latency and shortens the chain of
// roundings.
template <class Op, int kCount>
HWY_INLINE Floats combine_vectors(const float* source, int64_t stride) {
  if constexpr (kCount == 1) {
    return load(source);
  } else {
    return Op::combine(combine_vectors<Op, kCount / 2>(source, stride),
                       combine_vectors<Op, kCount / 2>(source + kCount / 2 * stride, stride));
  }
}

constexpr int kTree = 8;

template <class Op>
HWY_INLINE float reduce_row(const float* source, int64_t size) {
  const Floats identity = splat(Op::kIdentity);
  Floats total = identity;
  for (; size >= kTree * kLanes; size -= kTree * kLanes, source += kTree * kLanes) {
    total = Op::combine(total, combine_vectors<Op, kTree>(source, kLanes));
  }
  for (; size >= kLanes; size -= kLanes, source += kLanes) total = Op::combine(total, load(source));
  if (size > 0) total = Op::combine(total, load_partial_or(identity, source, size));
  return Op::across(total);
}

template <class Op>
void along_rows(const float* source, int64_t rows, int64_t size, float* target) {
  for (int64_t row = 0; row < rows; ++row) target[row] = reduce_row<Op>(source + row * size, size);
}

// Whole vectors of columns take eight rows at a time into `target`, so memory is read in eight
// forward streams however wide the rows are.
template <class Op>
void down_whole_vectors(const float* source, int64_t size, int64_t columns, int64_t stride,
                        float* target) {
  for (int64_t column = 0; column < columns; column += kLanes) {
    store(splat(Op::kIdentity), target + column);
  }
  int64_t row = 0;
  for (; row + kTree <= size; row += kTree) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      const Floats part = combine_vectors<Op, kTree>(source + row * stride + column, stride);
      store(Op::combine(load(target + column), part), target + column);
    }
  }
  for (; row < size; ++row) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      const Floats part = load(source + row * stride + column);
      store(Op::combine(load(target + column), part), target + column);
    }
  }
}

template <class Op>
void down_columns(const float* source, int64_t size, int64_t columns, int64_t stride,
                  float* target) {
  const int64_t tail = columns % kLanes;
  const int64_t whole = columns - tail;
  if (whole > 0) down_whole_vectors<Op>(source, size, whole, stride, target);
  if (tail == 0) return;
  const float* rest = source + whole;
  Floats total = splat(Op::kIdentity);
  int64_t row = 0;
  for (; row + 2 <= size; row += 2) {
    total = Op::combine(total, Op::combine(load_partial(rest + row * stride, tail),
                                           load_partial(rest + (row + 1) * stride, tail)));
  }
  if (row < size) total = Op::combine(total, load_partial(rest + row * stride, tail));
  store_partial(total, target + whole, tail);
}

// Finds the extreme value, then the vector that holds it, then its lane.
int64_t arg_extreme(const float* source, int64_t size, ArgSearch search) {
  const float extreme =
      search.largest ? reduce_row<Max>(source, size) : reduce_row<Min>(source, size);
  const auto holds_it = [extreme](const float* block) HWY_ATTR {
    const Floats values = load(block);
    return !hn::AllFalse(FloatTag(), hn::Or(hn::Eq(values, splat(extreme)), hn::IsNaN(values)));
  };
  const auto is_it = [extreme](float value) { return value == extreme || value != value; };
  if (search.last) {
    int64_t end = size;
    while (end > kLanes && !holds_it(source + end - kLanes)) end -= kLanes;
    while (end > 1 && !is_it(source[end - 1])) --end;
    return end - 1;
  }
  int64_t index = 0;
  while (index + kLanes < size && !holds_it(source + index)) index += kLanes;
  while (index + 1 < size && !is_it(source[index])) ++index;
  return index;
}

template <class Op>
constexpr ReduceKernels::Loops kLoops = {along_rows<Op>, down_columns<Op>};

}  // namespace
}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();

AZL_EXPORT_KERNELS(ReduceKernels, {.sum = kLoops<Sum>,
                                   .product = kLoops<Product>,
                                   .max = kLoops<Max>,
                                   .min = kLoops<Min>,
                                   .arg_extreme = arg_extreme})
