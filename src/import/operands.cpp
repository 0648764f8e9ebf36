#include "import/operands.h"

#include <numeric>

#include "ops/elementwise.h"
#include "ops/movement.h"

namespace azl::import {

Value scalar_input(const NodeContext& node, size_t i) {
  const Value x = node.input(i);
  node.graph().require_equal(x.type().count(), 1, "input {} must have one element, but is {}", i,
                             x);
  return reshape(x, {});
}

Dim size_input(const NodeContext& node, size_t i) {
  const Value x = scalar_input(node, i);
  if (!is_integer(x.dtype())) fail("input {} must be an integer, but is {}", i, x);
  return read_dims(x)[0];
}

Value widened(Value x) {
  if (!is_float(x.dtype())) fail("the elements of {} must be floats", x);
  return cast(x, compute_type(x.dtype()));
}

void require_shape(Value x, const Shape& shape, std::string_view name) {
  constexpr std::string_view kMismatch = "{} must have the shape {}, but is {}";
  if (x.shape().size() != shape.size()) fail(kMismatch, name, shape, x);
  for (int axis = 0; axis < x.rank(); ++axis) {
    x.graph().require_equal(x.dim(axis), shape[axis], kMismatch, name, shape, x);
  }
}

Ints listed_axes(Ints axes, int rank) {
  if (axes.empty()) {
    axes.resize(rank);
    std::iota(axes.begin(), axes.end(), 0);
  }
  normalize_axes(axes, rank);
  for (int64_t& axis : axes) axis = normalize_axis(axis, rank);
  return axes;
}

}  // namespace azl::import
