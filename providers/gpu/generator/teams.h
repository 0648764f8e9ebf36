// Kernels in which a team of threads, its lanes, shares the work of one item, such as a row.
#pragma once

#include "gpu/generator/writer.h"

namespace azl::gpu {

struct Variable {
  Text type;
  Text name;
};

class Teams {
 public:
  // With `is_contiguous`, what a team reads lies side by side in memory, and so do its threads.
  // Otherwise neighbouring items do. Each lane gets about `share` of the `length` elements.
  Teams(Writer& w, const Dim& length, bool is_contiguous, int share);

  int lanes() const { return lanes_; }

  // Starts a kernel that has `item` and `lane`. Every thread must reach every barrier, so spare
  // ones repeat the first item, and only where `is_real` is set may they store anything.
  void begin(const Dim& items);

  // Merges each lane's variables, and gives all of them the result. `statement` takes in those of
  // another lane, whose names begin with "other_".
  void combine(const std::vector<Variable>& variables, const Text& statement);

  // The same for one variable and a function of two operands.
  void combine(const Text& name, DType dtype, ScalarFunction function);

 private:
  Writer* w_;
  int lanes_ = 1;
  int spacing_;  // Between the threads of neighbouring lanes.
  int exchanges_ = 0;
};

}  // namespace azl::gpu
