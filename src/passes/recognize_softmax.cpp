#include "passes/recognize_softmax.h"

#include "ops/elementwise.h"
#include "ops/reduce.h"
#include "ops/softmax.h"
#include "passes/rewrite.h"

namespace azl {
namespace {

using enum ScalarFunction;

// The softmax of x, if `shifted` is x - max(x) and `sum` is sum(exp(shifted)) along one same axis.
// Without the shift exp can overflow, so that form is another function.
Value softmax_of(Value shifted, Value sum, bool log) {
  const auto* total = sum.from<Reduce>();
  if (total == nullptr || total->reduction != Reduction::kSum || total->axes.size() != 1) return {};
  if (!is_from(sum.operand(0), kExp) || sum.operand(0).operand(0) != shifted) return {};
  if (!is_from(shifted, kSubtract)) return {};
  const Value x = shifted.operand(0);
  const auto* largest = shifted.operand(1).from<Reduce>();
  if (largest == nullptr || *largest != Reduce{Reduction::kMaximum, total->axes}) return {};
  if (shifted.operand(1).operand(0) != x || !is_float(x.dtype())) return {};
  return emit(Softmax{static_cast<int>(total->axes[0]), log}, {x});
}

Value recognize(Value value) {
  if (is_from(value, kDivide) && is_from(value.operand(0), kExp)) {
    return softmax_of(value.operand(0).operand(0), value.operand(1), /*log=*/false);
  }
  if (is_from(value, kSubtract) && is_from(value.operand(1), kLog)) {
    return softmax_of(value.operand(0), value.operand(1).operand(0), /*log=*/true);
  }
  return {};
}

}  // namespace

Graph recognize_softmax(const Graph& graph) {
  return rewrite(graph, [](const Node& node) { return replace_with(recognize(node.output())); });
}

}  // namespace azl
