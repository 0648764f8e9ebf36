#include "kernels/attention.h"

#include <algorithm>
#include <limits>

#include "base/integers.h"
#include "base/memory.h"
#include "kernels/attention_blocks.h"
#include "kernels/dispatch.h"
#include "tensor/convert.h"

namespace azl::kernels {
namespace {

constexpr int64_t kKeysPerPart = 128;
constexpr int64_t kRowsToRepayACopy = 256;
constexpr int64_t kMultiplyAddsPerTask = 1 << 18;
constexpr int64_t kElementsPerTask = 1 << 13;

// Positions and bounds come from the model; clamped to this, their sums cannot overflow.
constexpr int64_t kFar = int64_t{1} << 60;

KeyRange visible_keys(const Attention& a, int64_t batch, int64_t query) {
  const int64_t position = query + (a.positions ? std::clamp(a.positions[batch], -kFar, kFar) : 0);
  KeyRange range{0, a.key_counts ? std::clamp<int64_t>(a.key_counts[batch], 0, a.keys) : a.keys};
  if (a.after >= 0) {
    range.end = std::clamp<int64_t>(position + std::min(a.after, kFar) + 1, 0, range.end);
  }
  if (a.before >= 0) {
    range.begin = std::clamp<int64_t>(position - std::min(a.before, kFar), 0, range.end);
  }
  return range;
}

bool is_wholly_masked(const Attention& a, const QueryRow& row) {
  for (int64_t key = row.visible.begin; key < row.visible.end; ++key) {
    float bias = 0;
    for (const ScoreMask& mask : a.masks) {
      const float value = mask.data[row.offset(mask.strides) + key * mask.strides.column];
      if (!mask.fill) bias += value;
      if (mask.fill && value == 0) bias = *mask.fill;
    }
    if (bias != -std::numeric_limits<float>::infinity()) return false;
  }
  return true;
}

// Weights of zero give zero, unless a value is infinite or NaN.
void write_zero_weighted(const Attention& a, const QueryRow& row, float* output) {
  std::fill_n(output, a.value_size, 0.0F);
  const Scratch widened(a.value_size * sizeof(float));
  const bool is_narrow = a.v.dtype != DType::kFloat32;
  for (int64_t key = row.visible.begin; key < row.visible.end; ++key) {
    const int64_t offset = a.v.strides.offset(row.batch, row.head / a.group(), key);
    if (is_narrow) {
      convert(a.v.dtype, static_cast<const uint16_t*>(a.v.data) + offset, DType::kFloat32,
              widened.as<float>(), a.value_size);
    }
    const float* values =
        is_narrow ? widened.as<float>() : static_cast<const float*>(a.v.data) + offset;
    for (int64_t i = 0; i < a.value_size; ++i) output[i] += 0.0F * values[i * a.v.strides.column];
  }
}

// Many rows: a task is one block of them against all the keys. Blocks are whole vectors, shared
// out evenly so that the last is not a sliver.
void attend_by_blocks(const Attention& a, const Threads& threads) {
  const auto& kernels = active<AttentionBlockKernels>();
  const int64_t rows = a.queries * a.group();
  const int64_t vectors = ceil_div(rows, kernels.lanes);
  const int64_t blocks = ceil_div(rows, kernels.most_rows);
  const auto first_row = [&](int64_t block) {
    const int64_t vector = block * (vectors / blocks) + std::min(block, vectors % blocks);
    return std::min(rows, vector * kernels.lanes);
  };
  const int64_t work = first_row(1) * (a.keys + 1) * (a.key_size + a.value_size);
  threads.for_ranges(a.batch * a.key_heads * blocks, ceil_div(kMultiplyAddsPerTask, work),
                     [&](int64_t begin, int64_t end) {
                       for (int64_t task = begin; task < end; ++task) {
                         const int64_t head = task / blocks;
                         const int64_t first = first_row(task % blocks);
                         const int64_t count = first_row(task % blocks + 1) - first;
                         kernels.attend(a, {head / a.key_heads, head % a.key_heads, first, count});
                       }
                     });
}

// A copy of keys or values with each head in one piece, if their rows lie apart. Rows at a large
// stride fall into a few sets of the cache, so that every block would fetch them again.
class CompactHeads {
 public:
  CompactHeads(const Attention& a, const KeyArray& source, int64_t size, const Threads& threads)
      : array_(source) {
    if (source.strides.column != 1 || source.strides.row <= size) return;
    const int64_t element = byte_size(source.dtype);
    auto* copy = copy_.emplace(a.batch * a.key_heads * a.keys * size * element).as<std::byte>();
    array_ = {copy, {a.key_heads * a.keys * size, a.keys * size, size, 1}, source.dtype};
    threads.for_each(a.batch * a.key_heads, [&](int64_t head) {
      for (int64_t key = 0; key < a.keys; ++key) {
        const int64_t offset = source.strides.offset(head / a.key_heads, head % a.key_heads, key);
        std::copy_n(static_cast<const std::byte*>(source.data) + offset * element, size * element,
                    copy + (head * a.keys + key) * size * element);
      }
    });
  }

  const KeyArray& array() const { return array_; }

 private:
  KeyArray array_;
  std::optional<Scratch> copy_;
};

void attend_by_compact_blocks(Attention a, const Threads& threads) {
  const CompactHeads keys(a, a.k, a.key_size, threads);
  const CompactHeads values(a, a.v, a.value_size, threads);
  a.k = keys.array();
  a.v = values.array();
  attend_by_blocks(a, threads);
}

// Few rows, as in decoding: the time goes to reading keys and values, and there may be fewer heads
// than threads. So the keys are cut into parts, at places that depend on the shapes alone.
void attend_by_parts(const Attention& a, const Threads& threads) {
  const auto& kernels = active<AttentionPartKernels>();
  const int lanes = active<AttentionBlockKernels>().lanes;
  const int64_t rows = a.queries * a.group();
  const int64_t parts = ceil_div(a.keys, kKeysPerPart);
  const int64_t part_keys = round_up(ceil_div(a.keys, parts), lanes);
  const int64_t padded_rows = round_up(rows, lanes);
  const int64_t value_floats = rows * round_up(a.value_size, lanes);
  const int64_t stride = value_floats + 2 * padded_rows;
  const int64_t heads = a.batch * a.key_heads;
  const Scratch scratch(checked_multiply(heads * parts, stride * int64_t{sizeof(float)}));

  const auto block = [&](int64_t head) {
    return QueryBlock{head / a.key_heads, head % a.key_heads, 0, rows};
  };
  const auto partial = [&](int64_t task) {
    float* values = scratch.as<float>() + task * stride;
    return PartialRows{values + value_floats, values + value_floats + padded_rows, values};
  };
  const int64_t elements = part_keys * (a.key_size + a.value_size);
  threads.for_ranges(heads * parts, ceil_div(kElementsPerTask, elements),
                     [&](int64_t begin, int64_t end) {
                       for (int64_t task = begin; task < end; ++task) {
                         const int64_t first = task % parts * part_keys;
                         const KeyRange keys{first, std::min(a.keys, first + part_keys)};
                         kernels.attend(a, block(task / parts), keys, partial(task));
                       }
                     });
  threads.for_ranges(heads, ceil_div(4 * kElementsPerTask, parts * stride),
                     [&](int64_t begin, int64_t end) {
                       for (int64_t head = begin; head < end; ++head) {
                         kernels.join(a, block(head), partial(head * parts), parts, stride);
                       }
                     });
}

}  // namespace

void describe_rows(const Attention& a, const QueryBlock& block, QueryRow* rows) {
  const int64_t group = a.group();
  int64_t query = block.first_row / group;
  int64_t member = block.first_row % group;
  for (int64_t r = 0; r < block.rows; ++r) {
    rows[r] = {block.batch, block.key_head * group + member, query,
               visible_keys(a, block.batch, query)};
    if (++member == group) {
      member = 0;
      ++query;
    }
  }
}

void write_undefined_row(const Attention& a, const QueryRow& row) {
  float* output = a.output + row.offset(a.output_strides);
  if (a.keys == 0 || a.undefined_rows == UndefinedRows::kZero ||
      (a.undefined_rows == UndefinedRows::kZeroIfMasked && is_wholly_masked(a, row))) {
    write_zero_weighted(a, row, output);
  } else {
    std::fill_n(output, a.value_size, std::numeric_limits<float>::quiet_NaN());
  }
}

void attend(const Attention& a, const Threads& threads) {
  if (a.batch == 0 || a.heads == 0 || a.queries == 0 || a.value_size == 0) return;
  const int lanes = active<AttentionBlockKernels>().lanes;
  const bool has_few_rows = a.queries == 1 || a.queries * a.group() <= lanes / 2;
  if (has_few_rows && a.keys > 0 && a.k.strides.column == 1 && a.v.strides.column == 1) {
    attend_by_parts(a, threads);
  } else if (a.queries * a.group() >= kRowsToRepayACopy) {
    attend_by_compact_blocks(a, threads);
  } else {
    attend_by_blocks(a, threads);
  }
}

}  // namespace azl::kernels
