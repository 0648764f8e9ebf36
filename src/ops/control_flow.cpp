#include "ops/control_flow.h"

namespace azl {
namespace {

Types with_fresh_dims(Graph& graph, const std::vector<ResultType>& results) {
  Types types;
  for (const ResultType& result : results) {
    Type& type = types.emplace_back(Type{result.dtype, {}});
    for (const std::optional<Dim>& size : result.shape) {
      type.shape.push_back(size ? *size : graph.fresh_dim());
    }
  }
  return types;
}

}  // namespace

Types If::infer(Graph& graph, ValueSpan /*inputs*/) const {
  return with_fresh_dims(graph, results);
}

Types Loop::infer(Graph& graph, ValueSpan /*inputs*/) const {
  return with_fresh_dims(graph, results);
}

Shape Loop::parameters() const {
  Shape sizes;
  for (const Type& stack : empty_stacks) {
    sizes.insert(sizes.end(), stack.shape.begin(), stack.shape.end());
  }
  return sizes;
}

}  // namespace azl
