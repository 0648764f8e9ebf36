// What the importers of matrix products share.
#pragma once

#include "import/operator_table.h"

namespace azl::import {

// As numpy.matmul: a vector on the left is one row, and on the right one column.
Value matmul_with_vectors(Value a, Value b);

// alpha * a * b, in a type that loses nothing to the scaling: the caller casts it back.
Value scaled_matmul(Value a, Value b, float alpha);

// A Gemm node, or one with the same inputs and attributes.
Value gemm(NodeContext& node);

void add_microsoft_matmul_operators(OperatorTable& table);

}  // namespace azl::import
