// Checks and conversions of operands that several families of importers share.
#pragma once

#include "import/node_context.h"

namespace azl::import {

// Input `i`, which must have one element, with rank 0.
Value scalar_input(const NodeContext& node, size_t i);

// The same for an integer, as a size.
Dim size_input(const NodeContext& node, size_t i);

// Floats in the type that arithmetic on them is done in, for results that take several steps.
Value widened(Value x);

// Fails unless `x` has this shape. `name` is what the message calls it.
void require_shape(Value x, const Shape& shape, std::string_view name);

// `axes` in their own order and not negative, or all the axes if there are none. Throws on a
// repeat.
Ints listed_axes(Ints axes, int rank);

}  // namespace azl::import
