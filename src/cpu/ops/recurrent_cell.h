// One step of a recurrent cell for one sequence, given the products of its state, in float32 or
// float64. The usual float32 cells are one fused SIMD loop; the rest go gate by gate.
#pragma once

#include <cstdint>

#include "ops/recurrent.h"

namespace azl::cpu {

template <class T>
class RecurrentCell {
 public:
  // `peepholes` and `reset_bias` are those of this direction, or null.
  RecurrentCell(const Recurrence& op, int direction, int64_t size, const T* peepholes,
                const T* reset_bias);

  // For a GRU without `linear_before_reset`: finishes its two gates in `products`, and writes the
  // reset state. The product of that with the candidate's weights must follow them before `step`.
  void reset(const T* inputs, T* products, const T* state, T* reset_state) const;

  // Updates `state` and `cell` in place, and spoils `products`.
  void step(const T* inputs, T* products, T* state, T* cell) const;

 private:
  // values = function(clip(values + inputs)), for `gates` gates.
  void finish_gates(const GateFunction& function, const T* inputs, T* values, int gates) const;

  void add_peephole(int gate, const T* cell, T* products) const;
  void lstm_step(const T* inputs, T* products, T* state, T* cell) const;
  void gru_step(const T* inputs, T* products, T* state) const;

  const Recurrence& op_;
  const GateFunction* functions_;
  int64_t size_;
  const T* peepholes_;
  const T* reset_bias_;
  bool is_usual_;
};

}  // namespace azl::cpu
