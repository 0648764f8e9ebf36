// Linear attention: a recurrence on one matrix of state per head.
#pragma once

#include "ir/graph.h"

namespace azl {

// For each token in turn, with S the state:
//
//   S = decay * S;  u = rate ? rate * (v - S^T k) : v;  S += k u^T;  y = S^T q
//
// Everything is float32. Outputs: y, [batch, token, head, reader, value size]; the last state; and
// if `keeps_states` the state after each token, [batch, token, head, key size, value size].
struct LinearAttention {
  static constexpr std::string_view kName = "linear_attention";

  enum Operand : uint8_t {
    kQuery,  // [batch, token, head, reader, key size]; several queries may read one state.
    kKey,    // [batch, token, head, key size]
    kValue,  // [batch, token, head, value size]
    kState,  // [batch, head, key size, value size]
    kDecay,  // Optional, [batch, token, head, key size].
    kRate,   // Optional, [batch, token, head].
  };

  bool keeps_states = false;

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const LinearAttention&) const = default;
};

}  // namespace azl
