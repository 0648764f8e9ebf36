// How much work a kernel has to do, counted from its operator and the shapes of its operands.
#pragma once

#include "tools/trace.h"

namespace azl::tools {

struct Cost {
  // By the textbook method, with a multiply-add as two, and any other scalar function as one.
  double operations = 0;
  bool is_integer = false;  // Whether they are products of 8-bit integers.

  // The least that it must read and write.
  int64_t weight_bytes = 0;
  int64_t input_bytes = 0;
  int64_t output_bytes = 0;

  int64_t bytes() const { return weight_bytes + input_bytes + output_bytes; }
};

// That of a kernel which only runs other kernels is nothing.
Cost cost_of(const TracedKernel& kernel);

}  // namespace azl::tools
