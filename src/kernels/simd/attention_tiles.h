// What the attention kernels are made of: a product that reads its left side through any strides,
// and the reading of keys, values and masks.
#pragma once

#include <algorithm>
#include <limits>

#include "kernels/attention_blocks.h"
#include "kernels/simd/columns.h"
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

}  // namespace azl::kernels::AZL_TARGET::attention
HWY_AFTER_NAMESPACE();
