// Arithmetic on tensors computed from shapes, done on their symbolic elements at load. Each
// function returns null where the operands are not symbolic or the result would not be exact.
#pragma once

#include "ir/value.h"
#include "kernels/scalar_function.h"

namespace azl {

Value fold_dim_elementwise(ScalarFunction function, ValueSpan inputs);
Value fold_dim_cast(Value x, DType to);

// Combines all the elements of `x` with `function`, into a tensor with x's rank and one element.
Value fold_dim_reduction(ScalarFunction function, Value x);

// floor_div(a, b) with the factors of `b` cancelled, if they can be and `b` may be taken as
// positive.
std::optional<Dim> assumed_quotient(Graph& graph, const Dim& a, const Dim& b);

}  // namespace azl
