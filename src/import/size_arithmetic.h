// ONNX's conventions for sizes and positions (0, -1, counting from the end, clamping), on Dims.
#pragma once

#include "ir/graph.h"

namespace azl::import {

// The shape that Reshape gives: 0 keeps the input's size unless `allow_zero`, and -1 is what is
// left.
Shape resolve_reshape(Value x, const Shape& requested, bool allow_zero);

// x[start:end:step] along one axis.
Value python_slice(Value x, int64_t axis, const Dim& start, const Dim& end, int64_t step);

}  // namespace azl::import
