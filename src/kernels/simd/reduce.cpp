#include "kernels/reduce.h"

#include <algorithm>

#include "kernels/simd/math.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {
namespace {

struct Sum {
  static constexpr float kIdentity = -0.0F;
  static HWY_INLINE float combine(float a, float b) { return a + b; }
  static HWY_INLINE Floats combine(Floats a, Floats b) { return hn::Add(a, b); }
  static HWY_INLINE float across(Floats x) { return sum_of_lanes(x); }
};

struct Product {
  static constexpr float kIdentity = 1;
  static HWY_INLINE float combine(float a, float b) { return a * b; }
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
  static HWY_INLINE float combine(float a, float b) { return b != b ? b : std::max(a, b); }
  static HWY_INLINE Floats combine(Floats a, Floats b) { return maximum(a, b); }
  static HWY_INLINE float across(Floats x) { return maximum_of_lanes(x); }
};

struct Min {
  static constexpr float kIdentity = kInfinity;
  static HWY_INLINE float combine(float a, float b) { return b != b ? b : std::min(a, b); }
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

// Up to this many elements, a scalar loop beats folding the lanes of a vector.
constexpr int kShortRow = 4;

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
  if (size > kShortRow) {
    for (int64_t row = 0; row < rows; ++row)
      target[row] = reduce_row<Op>(source + row * size, size);
    return;
  }
  for (int64_t row = 0; row < rows; ++row, source += size) {
    float total = source[0];
#pragma GCC unroll 4
    for (int i = 1; i < kShortRow; ++i) {
      if (i < size) total = Op::combine(total, source[i]);
    }
    target[row] = total;
  }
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
HWY_INLINE void down_columns(const float* source, int64_t size, int64_t columns, int64_t stride,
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

template <class Op>
void reduce_with(const float* source, const Blocks& shape, float* target) {
  const auto [blocks, size, columns, stride] = shape;
  if (stride == 1) return along_rows<Op>(source, blocks, size, target);
  for (int64_t block = 0; block < blocks; ++block) {
    down_columns<Op>(source + block * size * stride, size, columns, stride,
                     target + block * columns);
  }
}

void reduce_blocks(Reduction reduction, const float* source, const Blocks& shape, float* target) {
  if (reduction == Reduction::kMinimum) return reduce_with<Min>(source, shape, target);
  if (reduction == Reduction::kMaximum) return reduce_with<Max>(source, shape, target);
  if (reduction == Reduction::kProduct) return reduce_with<Product>(source, shape, target);
  reduce_with<Sum>(source, shape, target);
}

// Finds the extreme value, then the vector that holds it, then its lane.
int64_t search_row(const float* source, int64_t size, ArgSearch search) {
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

// A vector of columns at a time. Flipping signs makes the smallest the largest, and walking
// backwards makes the last the first.
void search_columns(ArgSearch search, const float* source, const Blocks& shape, int64_t* target) {
  const Floats flip = splat(search.largest ? 0.0F : -0.0F);
  const auto first = static_cast<int32_t>(search.last ? shape.size - 1 : 0);
  for (int64_t column = 0; column < shape.columns; column += kLanes) {
    const int64_t count = std::min<int64_t>(kLanes, shape.columns - column);
    Floats best = splat(-kInfinity);
    Int32s best_rows = hn::Set(Int32Tag(), first);
    for (int32_t step = 0; step < shape.size; ++step) {
      const int32_t row = search.last ? first - step : step;
      const Floats values =
          hn::Xor(load_partial(source + row * shape.stride + column, count), flip);
      const auto stays = hn::Or(hn::Le(values, best), hn::IsNaN(best));
      best = hn::IfThenElse(stays, best, values);
      best_rows =
          hn::IfThenElse(hn::RebindMask(Int32Tag(), stays), best_rows, hn::Set(Int32Tag(), row));
    }
    int32_t rows[kLanes];
    hn::StoreU(best_rows, Int32Tag(), rows);
    std::copy_n(rows, count, target + column);
  }
}

void search_block(ArgSearch search, const float* source, const Blocks& shape, int64_t* target) {
  if (shape.stride != 1) return search_columns(search, source, shape, target);
  *target = search_row(source, shape.size, search);
}

// Highway's emulated targets saturate, even infinity.
template <class Tag, class Doubles>
HWY_INLINE hn::Vec<Tag> round_to_floats(Tag tag, Doubles values) {
  if constexpr (kIsa != Isa::kBaseline) return hn::DemoteTo(tag, values);
  double wide[kLanes] = {};
  float narrow[kLanes];
  hn::StoreU(values, hn::Rebind<double, Tag>(), wide);
  for (int lane = 0; lane < kLanes; ++lane) narrow[lane] = static_cast<float>(wide[lane]);
  return hn::LoadU(tag, narrow);
}

void running_sum(bool exclusive, const float* source, const Blocks& shape, float* target) {
  const hn::ScalableTag<double> wide;
  const hn::Rebind<float, decltype(wide)> narrow;
  constexpr int64_t kStep = hn::MaxLanes(wide);
  const auto [blocks, size, columns, stride] = shape;
  double totals[kMostStripColumns] = {};
  for (int64_t row = 0; row < size; ++row) {
    for (int64_t column = 0; column < columns; column += kStep) {
      const int64_t count = std::min(kStep, columns - column);
      const int64_t at = row * stride + column;
      const auto before = hn::LoadU(wide, totals + column);
      const auto after =
          hn::Add(before, hn::PromoteTo(wide, load_partial(narrow, source + at, count)));
      hn::StoreU(after, wide, totals + column);
      store_partial(round_to_floats(narrow, exclusive ? before : after), narrow, target + at,
                    count);
    }
  }
}

}  // namespace
}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();

AZL_EXPORT_KERNELS(ReduceKernels,
                   {.reduce = reduce_blocks, .search = search_block, .running_sum = running_sum})
