// The elementwise part of one step of a recurrent layer, for one float32 sequence.
#pragma once

#include <cstdint>

#include "kernels/epilogue.h"

namespace azl::kernels {

// The input of gate g is inputs[g * size + i] + products[g * size + i], with the gates in ONNX's
// order. The fused steps use the default functions, sigmoid and tanh, and update in place.
struct GateKernels {
  void (*lstm)(const float* inputs, const float* products, float* cell, float* state, int64_t size);

  // A GRU whose reset gate scales the candidate's product plus `reset_bias`, which may be null.
  void (*gru)(const float* inputs, const float* products, const float* reset_bias, float* state,
              int64_t size);

  void (*activate)(float* values, int64_t count, const Activation& activation);
};

}  // namespace azl::kernels
