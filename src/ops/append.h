// Concatenation that grows its first operand in place, for state that is kept between runs.
#pragma once

#include "ir/graph.h"

namespace azl {

// Operands: a buffer whose first `length` positions along `axis` are in use, and what to put after
// them. The result is the same buffer if it has room, else a roomier copy. What was in use is never
// written, so the buffer's other readers, and a run that fails later, are unaffected.
struct Append {
  static constexpr std::string_view kName = "append";
  static constexpr bool kNeverFolds = true;

  int axis;
  Dim length;

  Types infer(Graph& graph, ValueSpan inputs) const {
    Type type = inputs[0].type();
    type.shape[axis] = graph.fresh_dim();
    return {type};
  }

  Shape parameters() const { return {length}; }
  bool operator==(const Append&) const = default;
};

}  // namespace azl
