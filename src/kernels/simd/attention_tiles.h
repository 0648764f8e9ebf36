// What the attention kernels are made of: a product that reads its left side through any strides,
// and the moves between rows in memory and lanes of a vector.
#pragma once

#include <algorithm>
#include <limits>

#include "kernels/attention_blocks.h"
#include "kernels/simd/math.h"
#include "kernels/simd/tile.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET::attention {

// With 16 registers the tile is 4 x 3 where there are fused multiply-adds and 4 x 2 elsewhere;
// four rows divide the usual head sizes.
constexpr int kMostRows = kRegisters == 32 ? 6 : 4;
constexpr int kMostVectors = kRegisters == 32 ? 4 : kIsa == Isa::kAvx2 ? 3 : 2;

// A running maximum starts here rather than at minus infinity. Scores of minus infinity then weigh
// exactly 0 and leave a sum of 0, while scores that a mask took down to the lowest float weigh
// alike, as they do in a plain softmax.
constexpr float kLowest = std::numeric_limits<float>::lowest();

struct Matrix {
  const float* data;
  int64_t row_stride;
  int64_t column_stride;

  Matrix transposed() const { return {data, column_stride, row_stride}; }
};

// c = c * rescale[column] + a b, or without `rescale` just a b. Rows of b and c are whole vectors.
struct Product {
  Matrix a;
  int64_t rows;
  int64_t depth;
  const float* b;
  int64_t b_stride;
  float* c;
  int64_t c_stride;
  const float* rescale = nullptr;
};

template <int kRows, int kVectors>
HWY_INLINE void multiply_tile(const Product& p, int64_t row) {
  const float* a[kRows];
  AZL_UNROLL for (int r = 0; r < kRows; ++r) a[r] = p.a.data + (row + r) * p.a.row_stride;
  Tile<kRows, kVectors> tile;
  tile.clear();
  _Pragma("GCC unroll 2") for (int64_t i = 0; i < p.depth; ++i) {
    tile.step(a, i * p.a.column_stride, p.b + i * p.b_stride);
  }
  float* c = p.c + row * p.c_stride;
  if (p.rescale != nullptr) {
    AZL_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Floats rescale = load(p.rescale + v * kLanes);
      AZL_UNROLL for (int r = 0; r < kRows; ++r) {
        const Floats old = load(c + r * p.c_stride + v * kLanes);
        tile.sums[r][v] = hn::MulAdd(old, rescale, tile.sums[r][v]);
      }
    }
  }
  tile.store(c, p.c_stride);
}

template <int kVectors>
HWY_NOINLINE void multiply_strip(const Product& p) {
  int64_t row = 0;
  for (; row + kMostRows <= p.rows; row += kMostRows) multiply_tile<kMostRows, kVectors>(p, row);
  for (; row + 3 <= p.rows && p.rows - row != 4; row += 3) multiply_tile<3, kVectors>(p, row);
  for (; row + 2 <= p.rows; row += 2) multiply_tile<2, kVectors>(p, row);
  if (row < p.rows) multiply_tile<1, kVectors>(p, row);
}

// For 1 to kMostVectors vectors of columns.
HWY_INLINE void multiply(const Product& product, int64_t vectors) {
  with_count<kMostVectors>(vectors, [&](auto count) HWY_ATTR { multiply_strip<count()>(product); });
}

// Copies `count` contiguous rows as float32, each padded with zeros to whole vectors.
inline Matrix copy_rows(const KeyArray& array, int64_t offset, int64_t count, int64_t size,
                        float* target) {
  const int64_t padded = (size + kLanes - 1) / kLanes * kLanes;
  const auto copy = [&](const auto* source, const auto& read, const auto& read_tail) HWY_ATTR {
    for (int64_t row = 0; row < count; ++row) {
      const auto* from = source + offset + row * array.strides.row;
      float* to = target + row * padded;
      int64_t i = 0;
      for (; i + kLanes <= size; i += kLanes) store(read(from + i), to + i);
      if (i < size) store(read_tail(from + i, size - i), to + i);
    }
  };
  const auto* halves = static_cast<const uint16_t*>(array.data);
  if (array.dtype == DType::kFloat16) {
    copy(
        halves, [](auto* p) HWY_ATTR { return load_float16(p); },
        [](auto* p, int64_t n) HWY_ATTR { return load_float16_partial(p, n); });
  } else if (array.dtype == DType::kBfloat16) {
    copy(
        halves, [](auto* p) HWY_ATTR { return load_bfloat16(p); },
        [](auto* p, int64_t n) HWY_ATTR { return load_bfloat16_partial(p, n); });
  } else {
    copy(
        static_cast<const float*>(array.data), [](auto* p) HWY_ATTR { return load(p); },
        [](auto* p, int64_t n) HWY_ATTR { return load_partial(p, n); });
  }
  return {target, padded, 1};
}

HWY_INLINE Floats capped(Floats scores, float softcap) {
  return hn::Mul(tanh(hn::Div(scores, splat(softcap))), splat(softcap));
}

HWY_INLINE Floats masked(Floats scores, Floats values, const ScoreMask& mask) {
  if (mask.fill) return hn::IfThenElse(hn::Eq(values, splat(0)), splat(*mask.fill), scores);
  const Floats sums = hn::Add(scores, values);
  if (HWY_LIKELY(mask.sum_type == DType::kFloat32)) return sums;
  uint16_t rounded[kLanes];
  if (mask.sum_type == DType::kFloat16) {
    store_float16(sums, rounded);
    return load_float16(rounded);
  }
  store_bfloat16(sums, rounded);
  return load_bfloat16(rounded);
}

// Rows `keys` of one head, in place if they are float32 and need no padding, or else in `buffer`.
HWY_INLINE Matrix key_rows(const KeyArray& array, const QueryBlock& block, KeyRange keys,
                           int64_t size, bool needs_padding, float* buffer) {
  const int64_t offset = array.strides.offset(block.batch, block.key_head, keys.begin);
  if (array.dtype != DType::kFloat32 || (needs_padding && size % kLanes != 0)) {
    return copy_rows(array, offset, keys.end - keys.begin, size, buffer);
  }
  return {static_cast<const float*>(array.data) + offset, array.strides.row, array.strides.column};
}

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

}  // namespace azl::kernels::AZL_TARGET::attention
HWY_AFTER_NAMESPACE();
