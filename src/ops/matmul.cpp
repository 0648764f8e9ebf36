#include "ops/matmul.h"

namespace azl {

Types MatMul::infer(Graph& graph, ValueSpan inputs) const {
  const Value a = inputs[0];
  const Value b = inputs[1];
  if (a.dtype() != b.dtype() || !is_numeric(a.dtype()) || a.rank() < 2 || b.rank() < 2) {
    fail("cannot multiply {} by {}", a, b);
  }
  graph.require_equal(a.dim(-1), b.dim(-2),
                      "cannot multiply {} by {}: the inner sizes are {} and {}", a, b, a.dim(-1),
                      b.dim(-2));
  Shape shape = graph.broadcast(Shape(a.shape().begin(), a.shape().end() - 2),
                                Shape(b.shape().begin(), b.shape().end() - 2));
  shape.push_back(a.dim(-2));
  shape.push_back(b.dim(-1));
  return {{a.dtype(), shape}};
}

Value matmul(Value a, Value b) {
  return emit(MatMul{}, {a, b});
}

}  // namespace azl
