// A row is the last mapped axis with all that follows it. Rows of long runs are copied run by run;
// those of short runs go through a table with an offset for each word.
#include "cpu/remap.h"

#include <cstring>

#include "cpu/loops.h"

namespace azl::cpu {
namespace {

constexpr int64_t kShortRun = 24;  // Bytes.

// The byte offset of each output coordinate; kFill where it has no source.
Ints offsets_of(const AxisMap& map, int64_t size, int64_t stride) {
  const std::vector<AxisMap::Run> identity = {{0, size}};
  Ints offsets;
  offsets.reserve(size);
  for (const auto [source, length] : map.runs.empty() ? identity : map.runs) {
    for (int64_t i = 0; i < length; ++i) {
      offsets.push_back(source == AxisMap::kFill ? source : (source + i) * stride);
    }
  }
  return offsets;
}

class RowCopier {
 public:
  // `block` is the size in bytes of what one coordinate of the mapped axis covers.
  RowCopier(const AxisMap& map, int64_t size, int64_t block, const void* filler, int64_t width)
      : map_(&map), block_(block) {
    for (size_t at = 0; filler != nullptr && at < pattern_.size(); at += width) {
      std::memcpy(&pattern_[at], filler, width);
    }
    const bool fills = std::any_of(map.runs.begin(), map.runs.end(),
                                   [](auto run) { return run.source == AxisMap::kFill; });
    if (fills || size * block > kShortRun * std::ssize(map.runs)) return;
    word_ = std::min<int64_t>(block & -block, 8);
    for (const int64_t offset : offsets_of(map, size, block)) {
      for (int64_t at = 0; at < block; at += word_) words_.push_back(offset + at);
    }
  }

  void fill(std::byte* target, int64_t bytes) const {
    for (int64_t at = 0; at < bytes; at += std::ssize(pattern_)) {
      std::memcpy(target + at, pattern_.data(), std::min<int64_t>(bytes - at, pattern_.size()));
    }
  }

  void copy(const std::byte* source, std::byte* target) const {
    if (!words_.empty()) return copy_words(source, target);
    for (const auto [first, length] : map_->runs) {
      if (first == AxisMap::kFill) {
        fill(target, length * block_);
      } else {
        std::memcpy(target, source + first * block_, length * block_);
      }
      target += length * block_;
    }
  }

 private:
  void copy_words(const std::byte* source, std::byte* target) const {
    with_copy_size(word_, [words = IntSpan(words_), source, target](auto size) {
      const size_t count = words.size();
#pragma GCC unroll 4
      for (size_t i = 0; i < count; ++i) {
        std::memcpy(target + i * size, source + words[i], size);
      }
    });
  }

  const AxisMap* map_;
  int64_t block_;
  int64_t word_ = 0;
  Ints words_;
  std::array<std::byte, 1024> pattern_{};
};

int64_t row_offset(const std::vector<Ints>& offsets, const Odometer& position) {
  int64_t total = 0;
  for (size_t axis = 0; axis < offsets.size(); ++axis) {
    const int64_t offset = offsets[axis][position[axis]];
    if (offset == AxisMap::kFill) return AxisMap::kFill;
    total += offset;
  }
  return total;
}

}  // namespace

void AxisMap::append(int64_t source, int64_t length) {
  if (length == 0) return;
  if (!runs.empty()) {
    Run& last = runs.back();
    if (source == (last.source == kFill ? kFill : last.source + last.length)) {
      last.length += length;
      return;
    }
  }
  runs.push_back({source, length});
}

void remap(const TensorView& x, const TensorView& y, std::span<const AxisMap> maps,
           const void* filler, const Threads& threads) {
  const int64_t width = byte_size(y.dtype);
  int last = y.rank() - 1;
  while (last >= 0 && maps[last].runs.empty()) --last;
  if (last < 0) {
    std::memcpy(y.data, x.data, y.count * width);
    return;
  }
  const Ints strides = dense_strides(x.dims);
  std::vector<Ints> offsets(last);
  for (int axis = 0; axis < last; ++axis) {
    offsets[axis] = offsets_of(maps[axis], y.dim(axis), strides[axis] * width);
  }
  const int64_t block = product(y.dims.subspan(last + 1)) * width;
  const int64_t row_size = y.dim(last) * block;
  const RowCopier copier(maps[last], y.dim(last), block, filler, width);
  const IntSpan rows = y.dims.first(last);
  threads.for_ranges(product(rows), grain_for_cost(8 + row_size / 8), [&](auto begin, auto end) {
    Odometer position(rows, begin);
    int64_t previous = AxisMap::kFill;
    for (int64_t row = begin; row < end; ++row, position.advance()) {
      std::byte* target = y.as<std::byte>() + row * row_size;
      const int64_t offset = row_offset(offsets, position);
      if (offset == AxisMap::kFill) {
        copier.fill(target, row_size);
      } else if (offset == previous) {
        std::memcpy(target, target - row_size, row_size);
      } else {
        copier.copy(x.as<std::byte>() + offset, target);
      }
      previous = offset;
    }
  });
}

}  // namespace azl::cpu
