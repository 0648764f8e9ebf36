// Copies in which every output coordinate picks an input coordinate on its own axis. Padding and
// nearest-neighbour resizing are of this kind.
#pragma once

#include <span>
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

// Both views are dense and `y` is not empty. `filler` is one element; null stands for zero.
void remap(const TensorView& x, const TensorView& y, std::span<const AxisMap> maps,
           const void* filler, const Threads& threads);

}  // namespace azl::cpu
