// Attention with few queries, as in decoding. Lanes run along the head, and each key and value is
// read from memory once for all the heads that share it.
#include <algorithm>
#include <cmath>

#include "base/integers.h"
#include "base/memory.h"
#include "kernels/simd/attention_tiles.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET::attention {
namespace {

// Sums of neighbouring lanes: those of `low`, then those of `high`.
HWY_INLINE Floats add_pairs(Floats low, [[maybe_unused]] Floats high) {
#if HWY_TARGET == HWY_SCALAR
  return low;
#else
  return hn::Add(hn::ConcatEven(FloatTag(), high, low), hn::ConcatOdd(FloatTag(), high, low));
#endif
}

// The dot products of a query with kKeys keys, each still spread over kLanes / kKeys lanes. Keys
// past `last` repeat it.
template <int kKeys>
HWY_INLINE Floats dot_products(const float* query, const Matrix& k, int64_t size, int64_t first,
                               int64_t last) {
  if constexpr (kKeys > 4) {
    const Floats low = dot_products<kKeys / 2>(query, k, size, first, last);
    return add_pairs(low, dot_products<kKeys / 2>(query, k, size, first + kKeys / 2, last));
  } else {
    const float* rows[4];
    Floats sums[4];
    AZL_UNROLL for (int key = 0; key < kKeys; ++key) {
      rows[key] = k.data + std::min(first + key, last) * k.row_stride;
      sums[key] = splat(0);
    }
    for (int64_t i = 0; i < size; i += kLanes) {
      AZL_UNROLL for (int key = 0; key < kKeys; ++key) {
        sums[key] = hn::MulAdd(load(query + i), load(rows[key] + i), sums[key]);
      }
    }
    if constexpr (kKeys == 1) return sums[0];
    return add_pairs(add_pairs(sums[0], sums[1]), add_pairs(sums[2], sums[3]));
  }
}

HWY_INLINE Floats load_strided(const float* source, int64_t stride, int64_t count) {
  if (stride == 1) return count >= kLanes ? load(source) : load_partial(source, count);
  float lanes[kLanes] = {};
  for (int64_t i = 0; i < std::min<int64_t>(count, kLanes); ++i) lanes[i] = source[i * stride];
  return load(lanes);
}

// Turns one row's scores for `keys` into weights.
void weigh_row(const Attention& a, const QueryRow& row, KeyRange keys, float* scores,
               float& row_largest, float& row_sum) {
  const int64_t count = keys.end - keys.begin;
  const Floats begin = splat(static_cast<float>(row.visible.begin - keys.begin));
  const Floats end = splat(static_cast<float>(std::min(row.visible.end, keys.end) - keys.begin));
  Floats index = hn::Iota(FloatTag(), 0);
  Floats largest = splat(kLowest);
  for (int64_t i = 0; i < count; i += kLanes, index = hn::Add(index, splat(kLanes))) {
    Floats values = load(scores + i);
    if (a.softcap > 0) values = capped(values, a.softcap);
    for (const ScoreMask& mask : a.masks) {
      const int64_t stride = mask.strides.column;
      const float* source = mask.data + row.offset(mask.strides) + (keys.begin + i) * stride;
      values = masked(values, load_strided(source, stride, count - i), mask);
    }
    if (a.floor) values = at_least(values, splat(*a.floor));
    const auto visible = hn::And(hn::Ge(index, begin), hn::Lt(index, end));
    values = hn::IfThenElse(visible, values, splat(-kInfinity));
    store(values, scores + i);
    largest = hn::Max(largest, values);
  }
  largest = hn::MaxOfLanes(FloatTag(), largest);
  Floats sum = splat(0);
  for (int64_t i = 0; i < count; i += kLanes) {
    const Floats weight = exp_nonpositive(hn::Sub(load(scores + i), largest));
    store(weight, scores + i);
    sum = hn::Add(sum, weight);
  }
  row_largest = hn::GetLane(largest);
  row_sum = sum_of_lanes(sum);
}

void attend_part(const Attention& a, const QueryBlock& block, KeyRange keys,
                 const PartialRows& result) {
  const Scratch described(block.rows * sizeof(QueryRow));
  auto* rows = described.as<QueryRow>();
  describe_rows(a, block, rows);
  keys.begin = std::max(keys.begin, rows[0].visible.begin);
  keys.end = std::max(keys.begin, std::min(keys.end, rows[block.rows - 1].visible.end));

  const int64_t count = keys.end - keys.begin;
  const int64_t key_size = round_up(a.key_size, kLanes);
  const int64_t value_size = round_up(a.value_size, kLanes);
  const int64_t width = round_up(count, kLanes);
  const Scratch scratch((block.rows * (key_size + width) + count * std::max(key_size, value_size)) *
                        sizeof(float));
  auto* queries = scratch.as<float>();
  float* scores = queries + block.rows * key_size;
  float* buffer = scores + block.rows * width;

  for (int64_t r = 0; r < block.rows; ++r) {
    const int64_t stride = a.q_strides.column;
    const float* q = a.q + rows[r].offset(a.q_strides);
    for (int64_t i = 0; i < key_size; i += kLanes) {
      const Floats values = load_strided(q + i * stride, stride, a.key_size - i);
      store(hn::Mul(values, splat(a.scale)), queries + r * key_size + i);
    }
  }
  const Matrix k = key_rows(a.k, block, keys, a.key_size, true, buffer);
  for (int64_t key = 0; key < count; key += kLanes) {
    for (int64_t r = 0; r < block.rows; ++r) {
      store(dot_products<kLanes>(queries + r * key_size, k, key_size, key, count - 1),
            scores + r * width + key);
    }
  }
  for (int64_t r = 0; r < block.rows; ++r) {
    weigh_row(a, rows[r], keys, scores + r * width, result.largest[r], result.sums[r]);
  }
  const Matrix v = key_rows(a.v, block, keys, a.value_size, true, buffer);
  for (int64_t i = 0; i < value_size; i += kMostVectors * kLanes) {
    multiply({{scores, width, 1},
              block.rows,
              count,
              v.data + i,
              v.row_stride,
              result.values + i,
              value_size},
             (value_size - i) / kLanes);
  }
}

void join_parts(const Attention& a, const QueryBlock& block, const PartialRows& first,
                int64_t parts, int64_t stride) {
  const int64_t value_size = round_up(a.value_size, kLanes);
  for (int64_t r = 0; r < block.rows; ++r) {
    QueryRow row;
    describe_rows(a, {block.batch, block.key_head, r, 1}, &row);
    const float sink = a.sinks ? a.sinks[row.head] : -kInfinity;
    float largest = std::max(sink, kLowest);
    for (int64_t i = 0; i < parts; ++i) largest = std::max(largest, first.largest[i * stride + r]);
    float sum = a.sinks ? std::exp(sink - largest) : 0;
    for (int64_t i = 0; i < parts; ++i) {
      // From here on, the slot holds the part's weight.
      float& slot = first.largest[i * stride + r];
      slot = hn::GetLane(exp_nonpositive(splat(slot - largest)));
      sum += slot * first.sums[i * stride + r];
    }
    if (!(sum > 0)) {
      write_undefined_row(a, row);
      continue;
    }
    float* output = a.output + row.offset(a.output_strides);
    for (int64_t column = 0; column < a.value_size; column += kLanes) {
      Floats total = splat(0);
      for (int64_t i = 0; i < parts; ++i) {
        const Floats values = load(first.values + i * stride + r * value_size + column);
        total = hn::MulAdd(values, splat(first.largest[i * stride + r]), total);
      }
      store_partial(hn::Mul(total, splat(1 / sum)), output + column,
                    std::min<int64_t>(kLanes, a.value_size - column));
    }
  }
}

}  // namespace
}  // namespace azl::kernels::AZL_TARGET::attention
HWY_AFTER_NAMESPACE();

AZL_EXPORT_KERNELS(AttentionPartKernels,
                   {.attend = attention::attend_part, .join = attention::join_parts})
