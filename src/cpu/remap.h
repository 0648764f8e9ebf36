// Copies in which every output coordinate picks an input coordinate on its own axis. Padding and
// nearest-neighbour resizing are of this kind.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "base/threads.h"
#include "tensor/view.h"

namespace azl::cpu {

// The input coordinate of each output coordinate, as runs. With no runs it is the identity.
struct AxisMap {
  static constexpr int64_t kFill = -1;

  struct Run {
    int64_t source;  // The first of `length` successive coordinates, or kFill.
    int64_t length;
  };

  void append(int64_t source, int64_t length = 1);

  std::vector<Run> runs;
};

// The tables for one such copy. They serve all views with the same type and shapes.
class Remap {
 public:
  // Both views are dense and `y` is not empty. `filler` is one element; null stands for zero.
  Remap(const TensorView& x, const TensorView& y, std::vector<AxisMap> maps, const void* filler);

  void copy(const TensorView& x, const TensorView& y, const Threads& threads) const;

 private:
  void list_words(int64_t size);
  void fill(std::byte* target, int64_t bytes) const;
  void copy_runs(const std::byte* source, std::byte* target) const;
  void copy_words(const std::byte* source, std::byte* target) const;

  std::vector<Ints> offsets_;  // In bytes, for each coordinate of each axis before the row's.
  AxisMap row_;
  int64_t block_ = 0;        // The bytes that one coordinate of the row covers.
  int64_t source_size_ = 0;  // Of a row, in bytes.
  int64_t word_ = 0;
  std::vector<int32_t> words_;
  std::array<std::byte, 1024> pattern_{};
};

}  // namespace azl::cpu
