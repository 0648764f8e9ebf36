#include "ops/lookup.h"

namespace azl {
namespace {

void check_comparable(Value x, const Keys& keys) {
  const DType dtype = keys.tensor.dtype();
  const bool same_kind = (is_integer(dtype) && is_integer(x.dtype())) ||
                         (is_float(dtype) && is_float(x.dtype())) ||
                         (dtype == DType::kString && x.dtype() == dtype);
  if (!same_kind) fail("cannot look up {} among keys of type {}", x, dtype);
}

void check_map(Value map) {
  if (!map.type().is_opaque()) fail("expected a map, got {}", map);
}

}  // namespace

Types FindKeys::infer(Graph& /*graph*/, ValueSpan inputs) const {
  check_comparable(inputs[0], keys);
  return {{DType::kInt64, inputs[0].shape()}};
}

Types EncodeOneHot::infer(Graph& graph, ValueSpan inputs) const {
  Shape shape = search.infer(graph, inputs)[0].shape;
  shape.emplace_back(search.keys.tensor.count());
  return {{DType::kFloat32, shape}};
}

Types CountNgrams::infer(Graph& /*graph*/, ValueSpan inputs) const {
  check_comparable(inputs[0], tokens);
  Shape shape = inputs[0].shape();
  if (shape.empty()) fail("expected a list of tokens, got {}", inputs[0]);
  shape.back() = width;
  return {{DType::kFloat32, shape}};
}

Types ZipMap::infer(Graph& graph, ValueSpan inputs) const {
  const Value x = inputs[0];
  if (x.dtype() != DType::kFloat32 || x.rank() != 2) fail("expected rows of float32, got {}", x);
  graph.require_equal(x.dim(1), keys.tensor.count(),
                      "{} does not have one column for each of {} keys", x, keys.tensor.count());
  return {Type::opaque()};
}

Types VectorizeMap::infer(Graph& /*graph*/, ValueSpan inputs) const {
  check_map(inputs[0]);
  return {Type::opaque()};
}

Types CastMap::infer(Graph& graph, ValueSpan inputs) const {
  check_map(inputs[0]);
  if (width && (*width < 0 || *width > kMostSize)) fail("a row cannot have {} columns", *width);
  return {{to, {1, width ? Dim(*width) : graph.fresh_dim()}}};
}

}  // namespace azl
