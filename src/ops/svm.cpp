#include "ops/svm.h"

#include <numeric>

namespace azl {
namespace {

bool is_float_matrix(Value x) {
  return x.dtype() == DType::kFloat32 && x.rank() == 2;
}

}  // namespace

Types SquaredDistances::infer(Graph& graph, ValueSpan inputs) const {
  const Value rows = inputs[0];
  const Value points = inputs[1];
  AZL_ASSERT(is_float_matrix(rows) && is_float_matrix(points));
  graph.require_equal(rows.dim(1), points.dim(0), "expected {} features, got {}", points.dim(0),
                      rows);
  return {{DType::kFloat32, {rows.dim(0), points.dim(1)}}};
}

Types PairwiseDecisions::infer(Graph& /*graph*/, ValueSpan inputs) const {
  const int64_t classes = std::ssize(vectors_per_class);
  const int64_t vectors = std::reduce(vectors_per_class.begin(), vectors_per_class.end());
  AZL_ASSERT(is_float_matrix(inputs[0]) && inputs[0].dim(1).is(vectors));
  AZL_ASSERT(inputs[1].type() == (Type{DType::kFloat32, {classes - 1, vectors}}));
  AZL_ASSERT(inputs[2].type() == (Type{DType::kFloat32, {pair_count(classes)}}));
  const Dim rows = inputs[0].dim(0);
  return {{DType::kFloat32, {rows, pair_count(classes)}}, {DType::kInt64, {rows}}};
}

Types CoupleProbabilities::infer(Graph& /*graph*/, ValueSpan inputs) const {
  AZL_ASSERT(is_float_matrix(inputs[0]) && inputs[0].dim(1).is(pair_count(classes)));
  return {{DType::kFloat32, {inputs[0].dim(0), classes}}};
}

}  // namespace azl
