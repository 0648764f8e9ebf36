// The moves between rows in memory and lanes of a vector.
#pragma once

#include <algorithm>

#include "kernels/simd/tile.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {

#if HWY_TARGET != HWY_SCALAR

// Four floats from each of rows 0, 4, 8 and so on, side by side.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_quads(Tag tag, const float* const* rows, int64_t column) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::LoadU(tag, rows[0] + column);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_quads(half, rows + hn::MaxLanes(half), column),
                       load_quads(half, rows, column));
  }
}

template <class Tag>
HWY_INLINE void store_quads(hn::Vec<Tag> values, Tag tag, float* const* rows, int64_t column) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    hn::StoreU(values, tag, rows[0] + column);
  } else {
    const hn::Half<Tag> half;
    store_quads(hn::LowerHalf(half, values), half, rows, column);
    store_quads(hn::UpperHalf(half, values), half, rows + hn::MaxLanes(half), column);
  }
}

// Transposes a 4 x 4 matrix in each group of four lanes.
HWY_INLINE void transpose_quads(Floats (&v)[4]) {
  const FloatTag tag;
  const Floats low_even = hn::InterleaveLower(tag, v[0], v[2]);
  const Floats low_odd = hn::InterleaveLower(tag, v[1], v[3]);
  const Floats high_even = hn::InterleaveUpper(tag, v[0], v[2]);
  const Floats high_odd = hn::InterleaveUpper(tag, v[1], v[3]);
  v[0] = hn::InterleaveLower(tag, low_even, low_odd);
  v[1] = hn::InterleaveUpper(tag, low_even, low_odd);
  v[2] = hn::InterleaveLower(tag, high_even, high_odd);
  v[3] = hn::InterleaveUpper(tag, high_even, high_odd);
}

#endif

// Calls `use(column, values)` for each column, where lane i of `values` comes from rows[i].
template <class Use>
HWY_INLINE void read_columns(const float* const* rows, int64_t columns, int64_t stride,
                             const Use& use) {
  int64_t column = 0;
#if HWY_TARGET != HWY_SCALAR
  for (; stride == 1 && columns >= 4 && column < columns;) {
    // The last four overlap those before them.
    const int64_t first = std::min(column, columns - 4);
    Floats quads[4];
    AZL_UNROLL for (int i = 0; i < 4; ++i) quads[i] = load_quads(FloatTag(), rows + i, first);
    transpose_quads(quads);
    AZL_UNROLL for (int i = 0; i < 4; ++i) {
      if (first + i >= column) use(first + i, quads[i]);
    }
    column = first + 4;
  }
#endif
  for (; column < columns; ++column) {
    float lanes[kLanes];
    for (int i = 0; i < kLanes; ++i) lanes[i] = rows[i][column * stride];
    use(column, load(lanes));
  }
}

// The reverse, for contiguous rows: lane i of `make(column)` goes to rows[i].
template <class Make>
HWY_INLINE void write_columns(float* const* rows, int64_t columns, const Make& make) {
  int64_t column = 0;
#if HWY_TARGET != HWY_SCALAR
  for (; columns >= 4 && column < columns; column += 4) {
    const int64_t first = std::min(column, columns - 4);
    Floats quads[4] = {make(first), make(first + 1), make(first + 2), make(first + 3)};
    transpose_quads(quads);
    AZL_UNROLL for (int i = 0; i < 4; ++i) store_quads(quads[i], FloatTag(), rows + i, first);
  }
#endif
  for (; column < columns; ++column) {
    float lanes[kLanes];
    store(make(column), lanes);
    for (int i = 0; i < kLanes; ++i) rows[i][column] = lanes[i];
  }
}

}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();
