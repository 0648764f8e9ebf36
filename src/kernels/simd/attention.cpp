// With many queries, each lane of a vector is one query. A block of them is transposed once, and
// meets the keys a tile at a time: scores[key][query] = K Q^T, then outputs[column][query] +=
// V^T weights. Keys and values are only ever broadcast, so they are read in place through any
// strides and a head may have any size; and the softmax needs no sums across lanes. A running
// maximum and sum per query carry the softmax from tile to tile.
//
// With few queries, as in decoding, lanes run along the head instead, and each key and value is
// read once for all the heads that share it.
//
// A running maximum starts at the lowest float rather than at minus infinity. Scores of minus
// infinity then weigh exactly 0 and leave a sum of 0, while scores that a mask took down to the
// lowest float weigh alike, as they do in a plain softmax.
#include <algorithm>
#include <cmath>
#include <limits>

#include "base/integers.h"
#include "base/memory.h"
#include "kernels/attention_blocks.h"
#include "kernels/simd/attention_tiles.h"
#include "kernels/simd/math.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET::attention {
namespace {

constexpr float kLowest = std::numeric_limits<float>::lowest();
constexpr int kBlockRows = kMostVectors * kLanes;
constexpr int64_t kTileKeys = 72;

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

class BlockAttention {
 public:
  BlockAttention(const Attention& attention, const QueryBlock& block)
      : a_(attention),
        block_(block),
        width_(round_up(block.rows, kLanes)),
        scratch_(((a_.key_size + a_.value_size + kTileKeys) * width_ +
                  kTileKeys * round_up(std::max(a_.key_size, a_.value_size), kLanes)) *
                 sizeof(float)),
        queries_(scratch_.as<float>()),
        outputs_(queries_ + a_.key_size * width_),
        scores_(outputs_ + a_.value_size * width_),
        buffer_(scores_ + kTileKeys * width_) {
    describe_rows(a_, block_, rows_);
    // Spare lanes repeat the last row, and write the same output again.
    std::fill(rows_ + block.rows, rows_ + width_, rows_[block.rows - 1]);
  }

  void run() {
    load_queries();
    const KeyRange all{rows_[0].visible.begin, rows_[width_ - 1].visible.end};
    const int64_t vectors = width_ / kLanes;
    for (int64_t first = all.begin; first < all.end; first += kTileKeys) {
      const KeyRange keys{first, std::min(all.end, first + kTileKeys)};
      const int64_t count = keys.end - first;
      const Matrix k = key_rows(a_.k, block_, keys, a_.key_size, false, buffer_);
      multiply({k, count, a_.key_size, queries_, width_, scores_, width_}, vectors);
      for (int64_t lane = 0; lane < width_; lane += kLanes) {
        adjust_scores(lane, keys);
        weigh(lane, count);
      }
      const Matrix v = key_rows(a_.v, block_, keys, a_.value_size, false, buffer_);
      multiply({v.transposed(), a_.value_size, count, scores_, width_, outputs_, width_,
                first == all.begin ? nullptr : rescale_},
               vectors);
    }
    if (all.begin >= all.end) std::fill_n(outputs_, a_.value_size * width_, 0.0F);
    store_outputs();
  }

 private:
  template <class Element>
  HWY_INLINE void point_at_rows(int64_t lane, Element* data, const HeadStrides& strides,
                                Element* (&pointers)[kLanes]) const {
    for (int i = 0; i < kLanes; ++i) pointers[i] = data + rows_[lane + i].offset(strides);
  }

  void load_queries() {
    const Floats scale = splat(a_.scale);
    const int64_t width = width_;
    for (int64_t lane = 0; lane < width; lane += kLanes) {
      const float* rows[kLanes];
      point_at_rows(lane, a_.q, a_.q_strides, rows);
      float* target = queries_ + lane;
      read_columns(rows, a_.key_size, a_.q_strides.column, [=](int64_t i, Floats q) HWY_ATTR {
        store(hn::Mul(q, scale), target + i * width);
      });
    }
    for (int64_t row = 0; row < width; ++row) {
      const float sink = a_.sinks ? a_.sinks[rows_[row].head] : -kInfinity;
      largest_[row] = std::max(sink, kLowest);
      sums_[row] = sink == -kInfinity ? 0 : 1;
    }
  }

  void adjust_scores(int64_t lane, KeyRange keys) {
    const auto map_scores = [&](const auto& function) HWY_ATTR {
      for (int64_t key = 0; key < keys.end - keys.begin; ++key) {
        float* scores = scores_ + key * width_ + lane;
        store(function(load(scores)), scores);
      }
    };
    if (a_.softcap > 0) map_scores([&](Floats x) HWY_ATTR { return capped(x, a_.softcap); });
    for (const ScoreMask& mask : a_.masks) apply_mask(mask, lane, keys);
    if (a_.floor) map_scores([&](Floats x) HWY_ATTR { return at_least(x, splat(*a_.floor)); });
    if (rows_[lane + kLanes - 1].visible.begin > keys.begin || rows_[lane].visible.end < keys.end) {
      hide_invisible(lane, keys);
    }
  }

  void apply_mask(const ScoreMask& mask, int64_t lane, KeyRange keys) {
    const int64_t stride = mask.strides.column;
    const int64_t count = keys.end - keys.begin;
    const float* first = mask.data + keys.begin * stride;
    const auto apply = [scores = scores_ + lane, width = width_, mask](int64_t key,
                                                                       Floats values) HWY_ATTR {
      store(masked(load(scores + key * width), values, mask), scores + key * width);
    };
    if (mask.strides.row == 0 && (mask.strides.head == 0 || a_.heads == a_.key_heads)) {
      const float* row = first + rows_[lane].offset(mask.strides);
      for (int64_t key = 0; key < count; ++key) apply(key, splat(row[key * stride]));
    } else {
      const float* rows[kLanes];
      point_at_rows(lane, first, mask.strides, rows);
      read_columns(rows, count, stride, apply);
    }
  }

  void hide_invisible(int64_t lane, KeyRange keys) {
    float begins[kLanes];
    float ends[kLanes];
    for (int i = 0; i < kLanes; ++i) {
      begins[i] = static_cast<float>(rows_[lane + i].visible.begin - keys.begin);
      ends[i] = static_cast<float>(rows_[lane + i].visible.end - keys.begin);
    }
    for (int64_t key = 0; key < keys.end - keys.begin; ++key) {
      const Floats index = splat(static_cast<float>(key));
      const auto visible = hn::And(hn::Ge(index, load(begins)), hn::Lt(index, load(ends)));
      float* scores = scores_ + key * width_ + lane;
      store(hn::IfThenElse(visible, load(scores), splat(-kInfinity)), scores);
    }
  }

  // Turns scores into weights relative to the new maximum. A NaN reaches the sum either way.
  void weigh(int64_t lane, int64_t count) {
    const int64_t width = width_;
    float* const begin = scores_ + lane;
    float* const end = begin + count * width;
    const Floats before = load(largest_ + lane);
    Floats largest = hn::Max(before, load(end - width));
    Floats other = before;
    for (int64_t key = 0; key + 1 < count; key += 2) {
      largest = hn::Max(largest, load(begin + key * width));
      other = hn::Max(other, load(begin + (key + 1) * width));
    }
    largest = hn::Max(largest, other);
    Floats sum = splat(0);
#pragma GCC unroll 2
    for (float* scores = begin; scores != end; scores += width) {
      const Floats weight = exp2_nonpositive(hn::Mul(hn::Sub(load(scores), largest), log2_e()));
      store(weight, scores);
      sum = hn::Add(sum, weight);
    }
    const Floats rescale = exp_nonpositive(hn::Sub(before, largest));
    store(rescale, rescale_ + lane);
    store(largest, largest_ + lane);
    store(hn::MulAdd(load(sums_ + lane), rescale, sum), sums_ + lane);
  }

  static HWY_INLINE Floats log2_e() { return splat(1.44269504F); }

  void store_outputs() {
    const int64_t width = width_;
    for (int64_t lane = 0; lane < width; lane += kLanes) {
      float* rows[kLanes];
      point_at_rows(lane, a_.output, a_.output_strides, rows);
      const Floats scale = hn::Div(splat(1), load(sums_ + lane));
      const float* source = outputs_ + lane;
      write_columns(rows, a_.value_size,
                    [=](int64_t i) HWY_ATTR { return hn::Mul(load(source + i * width), scale); });
    }
    for (int64_t row = 0; row < block_.rows; ++row) {
      if (!(sums_[row] > 0)) write_undefined_row(a_, rows_[row]);
    }
  }

  const Attention& a_;
  const QueryBlock& block_;
  int64_t width_;
  Scratch scratch_;
  float* queries_;  // [key_size][width_]
  float* outputs_;  // [value_size][width_]
  float* scores_;   // [kTileKeys][width_]
  float* buffer_;
  QueryRow rows_[kBlockRows];
  HWY_ALIGN float largest_[kBlockRows];
  HWY_ALIGN float sums_[kBlockRows];
  HWY_ALIGN float rescale_[kBlockRows];
};

void attend_block(const Attention& attention, const QueryBlock& block) {
  BlockAttention(attention, block).run();
}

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

AZL_EXPORT_KERNELS(AttentionKernels, {.lanes = kLanes,
                                      .most_block_rows = attention::kBlockRows,
                                      .attend_block = attention::attend_block,
                                      .attend_part = attention::attend_part,
                                      .join_parts = attention::join_parts})
