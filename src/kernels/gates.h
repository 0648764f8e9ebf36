// The elementwise part of one step of a recurrent layer, for some units of one sequence.
#pragma once

#include <cstdint>

#include "kernels/epilogue.h"

namespace azl::kernels {

// What goes into unit i of gate g is inputs[g * input_stride + i] + products[g * units + i], with
// the gates in ONNX's order. The state and the cell are updated in place.
template <class T>
struct GateOperands {
  int64_t units;
  const T* inputs;
  int64_t input_stride;
  T* products;  // A step may spoil them.
  T* state;
  T* cell;
};

// The fused steps use the default functions, sigmoid and tanh.
struct GateKernels {
  void (*lstm)(const GateOperands<float>& operands);

  // A GRU whose reset gate scales the candidate's product plus `reset_bias`, which may be null.
  void (*gru)(const GateOperands<float>& operands, const float* reset_bias);

  void (*activate)(float* values, int64_t count, const Activation& activation);
};

}  // namespace azl::kernels
