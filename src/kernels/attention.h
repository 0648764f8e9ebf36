// Fused attention, softmax(mask(scale * Q K^T)) V, which never stores the whole score matrix.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "base/threads.h"
#include "tensor/dtype.h"

namespace azl::kernels {

// Where the elements of a [batch, head, row, column] array lie. A stride of 0 repeats an axis.
struct HeadStrides {
  int64_t batch = 0;
  int64_t head = 0;
  int64_t row = 0;
  int64_t column = 0;

  int64_t offset(int64_t b, int64_t h, int64_t r) const { return b * batch + h * head + r * row; }
};

// Keys or values: float32 with any strides, or float16 or bfloat16 with contiguous columns.
struct KeyArray {
  const void* data = nullptr;
  HeadStrides strides;
  DType dtype = DType::kFloat32;
};

// One step of masking, over [batch, head, query, key].
struct ScoreMask {
  const float* data = nullptr;
  HeadStrides strides;
  // With a fill, a score is replaced by it where the mask is 0. Without, the mask is added.
  std::optional<float> fill;
  // Sums are rounded to float32, float16 or bfloat16, so a large mask swallows a score as it would
  // in that type.
  DType sum_type = DType::kFloat32;
};

// What a query gets when its softmax is undefined.
enum class UndefinedRows : uint8_t {
  kNan,
  kZeroIfMasked,  // Weights of zero where the masks leave it no key.
  kZero,          // Weights of zero whatever the cause.
};

struct Attention {
  int64_t batch = 0;
  int64_t heads = 0;
  int64_t key_heads = 0;  // Divides `heads`. Consecutive query heads share a key head.
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t key_size = 0;
  int64_t value_size = 0;

  const float* q = nullptr;
  HeadStrides q_strides;
  KeyArray k;
  KeyArray v;
  float* output = nullptr;
  HeadStrides output_strides;  // Its columns are contiguous.

  float scale = 1;
  float softcap = 0;                 // If positive, scores become softcap * tanh(score / softcap).
  std::span<const ScoreMask> masks;  // Applied in order, after the cap.
  std::optional<float> floor;        // Scores are then raised to this.
  const float* sinks = nullptr;      // Per head, one more score, whose value is zero.
  UndefinedRows undefined_rows = UndefinedRows::kNan;

  // Query i of batch b stands at p = positions[b] + i. It sees the keys from p - before to
  // p + after that lie under key_counts[b]. A negative bound or a null count sets no limit.
  const int64_t* positions = nullptr;
  const int64_t* key_counts = nullptr;
  int64_t before = -1;
  int64_t after = -1;

  int64_t group() const { return heads / key_heads; }
};

void attend(const Attention& attention, const Threads& threads);

}  // namespace azl::kernels
