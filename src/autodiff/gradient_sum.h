// Adds up the gradients that reach one value from its users.
#pragma once

#include "ir/graph.h"

namespace azl::autodiff {

class GradientSum {
 public:
  void add(Value term);

  // Null if there are no terms.
  Value total() const;

 private:
  Value sum_;

  // The gradients of slices wait, since those that cover the value can be joined instead of added.
  Values padded_;
};

}  // namespace azl::autodiff
