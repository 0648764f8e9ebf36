#include "passes/explain_attention.h"

#include <algorithm>

#include "ir/remarks.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/softmax.h"

namespace azl {
namespace {

constexpr int kMostSteps = 8;

// The values from one that a T makes up to `x`, or none.
template <class T>
Values path_from(Value x, int steps = kMostSteps) {
  if (x.from<T>() != nullptr) return {x};
  const bool passes_through = x.from<Elementwise>() != nullptr || x.from<Cast>() != nullptr ||
                              x.from<Reshape>() != nullptr || x.from<Transpose>() != nullptr;
  if (steps == 0 || !passes_through || x.is_constant()) return {};
  for (const Value operand : x.node().inputs()) {
    Values path = path_from<T>(operand, steps - 1);
    if (path.empty()) continue;
    path.push_back(x);
    return path;
  }
  return {};
}

std::string obstacle(const Node& product, const Values& scores, const Values& weights) {
  const auto is_shared = [](Value x) { return !x.has_one_use(); };
  const auto is_constant = [](Value x) { return x.is_constant(); };
  const Value softmax = weights.front();
  if (*softmax.from<Softmax>() != Softmax{softmax.rank() - 1}) {
    return "it is not a plain softmax along the last axis";
  }
  if (std::ranges::any_of(product.inputs(), is_constant) ||
      scores.front().operand(1).is_constant()) {
    return "its keys or values are constant";
  }
  if (std::ranges::any_of(scores, is_shared)) return "something else uses the scores";
  if (is_shared(weights.back())) return "something else uses the weights";
  if (!softmax.graph().same(scores.front().shape(), softmax.shape())) {
    return formatted("the scores, {}, are not known to have the shape of the weights, {}",
                     scores.front(), softmax);
  }
  return "a step between its products is no scale, cap, mask or guard, or has another user";
}

}  // namespace

void explain_unfused_attention(const Node& product) {
  if (!product.graph().options().remarks) return;
  for (const Value operand : product.inputs()) {
    const Values weights = path_from<Softmax>(operand);
    const Values scores = weights.empty() ? Values() : path_from<MatMul>(weights[0].operand(0));
    if (scores.empty()) continue;
    remark(weights[0].node(), "not fused into attention: {}", obstacle(product, scores, weights));
  }
}

}  // namespace azl
