// One step of a recurrent cell for some units of one sequence, given the products of its state, in
// float32 or float64. The usual float32 cells are fused SIMD loops; the rest go gate by gate.
#pragma once

#include <cstdint>

#include "kernels/gates.h"
#include "ops/recurrent.h"

namespace azl::cpu {

template <class T>
class RecurrentCell {
 public:
  // Its `input_stride` is the size of the whole state.
  using Operands = kernels::GateOperands<T>;

  // `peepholes` and `reset_bias` are those of this direction, or null.
  RecurrentCell(const Recurrence& op, int direction, const T* peepholes, const T* reset_bias);

  // For a GRU without `linear_before_reset`: finishes its two gates among the products, and writes
  // the reset state. The candidate's products, of that state, must join them before `advance`.
  void reset(const Operands& step, T* reset_state) const;

  void advance(const Operands& step, int64_t first_unit) const;

 private:
  // Turns a gate's products into its values, and returns them.
  const T* gate(const Operands& step, int index, int function) const;

  void lstm_step(const Operands& step, int64_t first_unit) const;
  void gru_step(const Operands& step, int64_t first_unit) const;

  const Recurrence& op_;
  const GateFunction* functions_;
  const T* peepholes_;
  const T* reset_bias_;
  bool is_usual_;
};

}  // namespace azl::cpu
