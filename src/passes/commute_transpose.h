// How each operator that works in any layout is applied before a transpose instead of after it.
#pragma once

#include "ir/graph.h"

namespace azl {

// Whether the node works element by element on operands that broadcast.
bool broadcasts_operands(const Node& node);

// How many leading operands of `node` share the axes of its result: none unless it is such an
// operator.
size_t layout_operands(const Node& node);

// The result of `node` on `inputs`, written as a transpose by `permutation` (by a related one, for
// a reshape) of the same work in the other layout. Null if there is no such form.
Value commute_transpose(const Node& node, Values inputs, const Ints& permutation);

}  // namespace azl
