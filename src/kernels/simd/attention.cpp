// With many queries, each lane of a vector is one query. A block of them is transposed once, and
// meets the keys a tile at a time: scores[key][query] = K Q^T, then outputs[column][query] +=
// V^T weights. Keys and values are only ever broadcast, so they are read in place through any
// strides and a head may have any size; and the softmax needs no sums across lanes. A running
// maximum and sum per query carry the softmax from tile to tile.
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

constexpr int kBlockRows = kMostVectors * kLanes;
constexpr int64_t kTileKeys = 72;

// A tile can be skipped if its mask is at most kHiding and its scores are within kScoreBound, once
// every query has met a score over -kScoreBound: its weights are then exactly 0.
constexpr float kHiding = -8192;
constexpr float kScoreBound = 3072;

// False for a NaN.
HWY_INLINE bool all_within(const float* values, int64_t count, float low, float high) {
  const auto is_within = [=](Floats x) HWY_ATTR {
    return hn::And(hn::Ge(x, splat(low)), hn::Le(x, splat(high)));
  };
  auto within = is_within(splat(high));
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) within = hn::And(within, is_within(load(values + i)));
  if (i < count) {
    within = hn::And(within, is_within(load_partial_or(splat(high), values + i, count - i)));
  }
  return hn::AllTrue(FloatTag(), within);
}

// Most of a padding mask lets every key through.
HWY_INLINE bool changes_nothing(const ScoreMask& mask, const float* values, int64_t count) {
  if (mask.fill) return all_within(values, count, 1, 1);
  return mask.sum_type == DType::kFloat32 && all_within(values, count, 0, 0);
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
      if (first != all.begin && weighs_nothing(keys)) continue;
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

  // Causal and padding masks often arrive as plain arrays, and hide whole tiles.
  bool weighs_nothing(KeyRange keys) {
    if (a_.masks.size() != 1 || a_.floor.value_or(kHiding) > kHiding) return false;
    return is_hidden(a_.masks[0], keys) && all_within(largest_, width_, -kScoreBound, kInfinity) &&
           is_bounded(a_.k, keys, a_.key_size, kScoreBound / longest_query()) &&
           is_bounded(a_.v, keys, a_.value_size, -kLowest);
  }

  bool is_hidden(const ScoreMask& mask, KeyRange keys) const {
    if (mask.strides.column != 1 || !(mask.fill.value_or(kHiding) <= kHiding)) return false;
    for (int64_t row = block_.rows - 1; row >= 0; --row) {
      const float* values = mask.data + rows_[row].offset(mask.strides) + keys.begin;
      if (!all_within(values, keys.end - keys.begin, mask.fill ? 0 : -kInfinity,
                      mask.fill ? 0 : kHiding)) {
        return false;
      }
    }
    return true;
  }

  bool is_bounded(const KeyArray& array, KeyRange keys, int64_t size, float bound) {
    if (array.strides.column != 1) return false;
    const Matrix rows = key_rows(array, block_, keys, size, false, buffer_);
    for (int64_t i = 0; i < keys.end - keys.begin; ++i) {
      if (!all_within(rows.data + i * rows.row_stride, size, -bound, bound)) return false;
    }
    return true;
  }

  // The largest sum of magnitudes, and at least 1.
  float longest_query() {
    if (longest_query_ != 0) return longest_query_;
    Floats longest = splat(1);
    for (int64_t lane = 0; lane < width_; lane += kLanes) {
      Floats length = splat(0);
      for (int64_t i = 0; i < a_.key_size; ++i) {
        length = hn::Add(length, hn::Abs(load(queries_ + i * width_ + lane)));
      }
      longest = maximum(longest, length);
    }
    longest_query_ = maximum_of_lanes(longest);
    return longest_query_;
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
      if (stride == 1 && changes_nothing(mask, row, count)) return;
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
  float longest_query_ = 0;
  QueryRow rows_[kBlockRows];
  HWY_ALIGN float largest_[kBlockRows];
  HWY_ALIGN float sums_[kBlockRows];
  HWY_ALIGN float rescale_[kBlockRows];
};

void attend_block(const Attention& attention, const QueryBlock& block) {
  BlockAttention(attention, block).run();
}

}  // namespace
}  // namespace azl::kernels::AZL_TARGET::attention
HWY_AFTER_NAMESPACE();

AZL_EXPORT_KERNELS(AttentionBlockKernels, {.lanes = kLanes,
                                           .most_rows = attention::kBlockRows,
                                           .attend = attention::attend_block})
