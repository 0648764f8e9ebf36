// A row is the last mapped axis with all that follows it. Rows of long runs are copied run by run;
// those of short runs go through a table with an offset for each word.
#include "cpu/remap.h"

#include <cstring>

#include "cpu/loops.h"
#include "kernels/dispatch.h"
#include "kernels/resample.h"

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

inline void copy_bytes(const std::byte* source, std::byte* target, int64_t bytes) {
  if (bytes == sizeof(float)) {
    std::memcpy(target, source, sizeof(float));
  } else {
    std::memcpy(target, source, bytes);
  }
}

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

Remap::Remap(const TensorView& x, const TensorView& y, std::vector<AxisMap> maps,
             const void* filler) {
  const int64_t width = byte_size(y.dtype);
  for (size_t at = 0; filler != nullptr && at < pattern_.size(); at += width) {
    std::memcpy(&pattern_[at], filler, width);
  }
  while (!maps.empty() && maps.back().runs.empty()) maps.pop_back();
  block_ = product(y.dims.subspan(maps.size())) * width;
  if (maps.empty()) {
    row_.append(0);
    return;
  }
  const int last = static_cast<int>(maps.size()) - 1;
  const Ints strides = dense_strides(x.dims);
  for (int axis = 0; axis < last; ++axis) {
    offsets_.push_back(offsets_of(maps[axis], y.dim(axis), strides[axis] * width));
  }
  row_ = std::move(maps.back());
  source_size_ = x.dim(last) * block_;
  const bool fills = std::any_of(row_.runs.begin(), row_.runs.end(),
                                 [](auto run) { return run.source == AxisMap::kFill; });
  const bool is_choppy = y.dim(last) * block_ <= kShortRun * std::ssize(row_.runs);
  if (is_choppy && !fills && source_size_ <= INT32_MAX) list_words(y.dim(last));
}

void Remap::list_words(int64_t size) {
  word_ = std::min<int64_t>(block_ & -block_, 4);
  const int64_t words = block_ / word_;
  words_.reserve(size * words);
  for (const auto [source, length] : row_.runs) {
    for (int64_t i = source * words; i < (source + length) * words; ++i) {
      words_.push_back(static_cast<int32_t>(i));
    }
  }
  row_ = {};
}

void Remap::fill(std::byte* target, int64_t bytes) const {
  for (int64_t at = 0; at < bytes; at += std::ssize(pattern_)) {
    copy_bytes(pattern_.data(), target + at, std::min<int64_t>(bytes - at, pattern_.size()));
  }
}

void Remap::copy_runs(const std::byte* source, std::byte* target) const {
  for (const auto [first, length] : row_.runs) {
    const int64_t bytes = length * block_;
    if (first == AxisMap::kFill) {
      fill(target, bytes);
    } else {
      copy_bytes(source + first * block_, target, bytes);
    }
    target += bytes;
  }
}

void Remap::copy_words(const std::byte* source, std::byte* target) const {
  const auto addresses = reinterpret_cast<uintptr_t>(source) | reinterpret_cast<uintptr_t>(target);
  if (word_ == sizeof(float) && addresses % sizeof(float) == 0) {
    const std::span row(reinterpret_cast<const float*>(source), source_size_ / sizeof(float));
    kernels::active<kernels::ResampleKernels>().pick(row, words_, reinterpret_cast<float*>(target));
    return;
  }
  with_copy_size(word_, [&](auto size) {
    for (const int32_t word : words_) {
      std::memcpy(target, source + word * size, size);
      target += size;
    }
  });
}

void Remap::copy(const TensorView& x, const TensorView& y, const Threads& threads) const {
  const IntSpan rows = y.dims.first(offsets_.size());
  const int64_t size = byte_size(y.dtype, y.count) / product(rows);
  threads.for_ranges(product(rows), grain_for_cost(8 + size / 8), [&](int64_t begin, int64_t end) {
    Odometer position(rows, begin);
    int64_t previous = AxisMap::kFill;
    for (int64_t row = begin; row < end; ++row, position.advance()) {
      std::byte* target = y.as<std::byte>() + row * size;
      const int64_t offset = row_offset(offsets_, position);
      if (offset == AxisMap::kFill) {
        fill(target, size);
      } else if (offset == previous) {
        std::memcpy(target, target - size, size);
      } else if (words_.empty()) {
        copy_runs(x.as<std::byte>() + offset, target);
      } else {
        copy_words(x.as<std::byte>() + offset, target);
      }
      previous = offset;
    }
  });
}

}  // namespace azl::cpu
