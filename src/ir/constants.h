// Values known at load, in three forms.
//
// A literal holds a tensor. Work on small literals is done at once. Work on large ones (weights)
// stays in the graph as pending nodes, which a provider evaluates when it packs the result, so no
// transformed copy outlives its use. Small integer tensors computed from shapes are symbolic: their
// elements are Dims, and arithmetic on them never reaches a kernel.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace azl {

// The tensor must be owned.
Value constant(Graph& graph, Tensor tensor);

// A rank-0 tensor of any numeric or boolean type.
Value scalar(Graph& graph, double value, DType dtype);
Value scalar_like(Value model, double value);

// An integer or boolean tensor with the given elements; `dims` defaults to one axis.
Value dim_tensor(Graph& graph, Shape elements, std::optional<Ints> dims = {},
                 DType dtype = DType::kInt64);
Value dim_scalar(Graph& graph, const Dim& element, DType dtype = DType::kInt64);

// The elements of a constant, aligned. For a weight this does the pending work on every call.
Tensor evaluate(Value value);

// The element of a one-element numeric constant of any rank, if a double holds it exactly.
std::optional<double> scalar_value(Value value);

// The elements of a small integer or boolean tensor, if they are known as Dims.
std::optional<Shape> symbolic_value(Value value);

}  // namespace azl
