// Rotary position embedding.
#pragma once

#include "ir/graph.h"

namespace azl {

// x * cos + turned(x) * sin, where `turned` maps each pair (a, b) along the last axis to (-b, a).
// Operands: x, cos and sin, of one type and rank. The last size of cos and sin is even and says how
// many elements turn; the rest are copied. Their other sizes are those of x, or 1.
struct Rotary {
  static constexpr std::string_view kName = "rotary";

  bool interleaved = false;  // Whether a pair is two neighbours, or one element from each half.

  Types infer(Graph& graph, ValueSpan inputs) const;
  Values decompose(Graph& graph, ValueSpan inputs) const;
  std::string describe() const { return interleaved ? "interleaved" : ""; }
  bool operator==(const Rotary&) const = default;
};

// With one cosine and one sine to a pair. Their other axes broadcast to those of `x`.
Value rotate_pairs(Value x, Value cos, Value sin, bool interleaved);

}  // namespace azl
