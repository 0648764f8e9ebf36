// Reverse-mode differentiation of the core IR. It adds ordinary nodes to the graph, so gradients
// are fused, planned and run like any other work.
#pragma once

#include "ir/graph.h"

namespace azl::autodiff {

// For each source, the gradient of the sum over i of outputs[i] * seeds[i]. A null seed stands for
// zeros, and so does a null result. Nothing is added for values that depend on no source.
//
// The new nodes may include Variable markers (ops/gradient.h). Throws kUnsupported, naming the
// user's node, if a gradient reaches an operator that has no rule.
Values gradients(ValueSpan outputs, ValueSpan seeds, ValueSpan sources);

// The type of a value's gradient: its own, or float32 for quantised codes and the narrowest floats.
DType gradient_type(DType dtype);

// `gradient`, or if that is null, zeros that suit `value`.
Value or_zeros(Value gradient, Value value);

}  // namespace azl::autodiff
