// One token of linear attention on one head's state.
#pragma once

#include <cstdint>

namespace azl::kernels {

// state = decay * state;  u = rate ? rate * (v - state^T k) : v;  state += k u^T;  y = state^T q
struct LinearAttentionStep {
  float* state = nullptr;        // [key_size][value_size]
  const float* q = nullptr;      // [readers][key_size]
  const float* k = nullptr;      // [key_size]
  const float* v = nullptr;      // [value_size]
  const float* decay = nullptr;  // Optional, [key_size].
  const float* rate = nullptr;   // Optional, one element.
  float* y = nullptr;            // [readers][value_size]
  int64_t readers = 0;
  int64_t key_size = 0;
  int64_t value_size = 0;
};

struct LinearAttentionKernels {
  void (*step)(const LinearAttentionStep& step);
};

}  // namespace azl::kernels
