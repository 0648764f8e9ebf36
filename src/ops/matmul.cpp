#include "ops/matmul.h"

#include "ops/movement.h"

namespace azl {

Shape matmul_shape(Graph& graph, Value a, Value b) {
  if (a.rank() < 2 || b.rank() < 2) fail("cannot multiply {} by {}", a, b);
  graph.require_equal(a.dim(-1), b.dim(-2),
                      "cannot multiply {} by {}: the inner sizes are {} and {}", a, b, a.dim(-1),
                      b.dim(-2));
  Shape shape = graph.broadcast(Shape(a.shape().begin(), a.shape().end() - 2),
                                Shape(b.shape().begin(), b.shape().end() - 2));
  shape.push_back(a.dim(-2));
  shape.push_back(b.dim(-1));
  return shape;
}

Types MatMul::infer(Graph& graph, ValueSpan inputs) const {
  const Value a = inputs[0];
  const Value b = inputs[1];
  if (a.dtype() != b.dtype() || !is_numeric(a.dtype()) || is_sub_byte(a.dtype())) {
    fail("cannot multiply {} by {}", a, b);
  }
  return {{a.dtype(), matmul_shape(graph, a, b)}};
}

Types GroupedMatMul::infer(Graph& graph, ValueSpan inputs) const {
  const Value rows = inputs[0];
  const Value weights = inputs[1];
  const Value groups = inputs[2];
  if (rows.rank() != 2 || weights.rank() != 3 || rows.dtype() != weights.dtype() ||
      !is_float(rows.dtype()) || is_sub_byte(rows.dtype())) {
    fail("cannot multiply the rows of {} by the groups of {}", rows, weights);
  }
  if (groups.rank() != 2 || groups.dtype() != DType::kInt64) {
    fail("the group indices must be a matrix of integers, not {}", groups);
  }
  graph.require_equal(groups.dim(0), rows.dim(0), "the group indices are {}, but the input is {}",
                      groups, rows);
  const Dim columns = matmul_shape(graph, rows, weights).back();
  return {{rows.dtype(), {rows.dim(0), groups.dim(1), columns}}};
}

Values GroupedMatMul::decompose(Graph& /*graph*/, ValueSpan inputs) const {
  return {squeeze(matmul(unsqueeze(inputs[0], {1, 2}), gather(inputs[1], inputs[2], 0)), {2})};
}

Types Determinant::infer(Graph& graph, ValueSpan inputs) const {
  const Value x = inputs[0];
  if (x.rank() < 2 || !is_float(x.dtype())) fail("{} has no determinant", x);
  graph.require_equal(x.dim(-1), x.dim(-2), "{} has no determinant: it is not square", x);
  return {{x.dtype(), Shape(x.shape().begin(), x.shape().end() - 2)}};
}

Value matmul(Value a, Value b) {
  return emit(MatMul{}, {a, b});
}

}  // namespace azl
