#include "passes/recognize_rotary.h"

#include "ir/remarks.h"
#include "ops/movement.h"
#include "ops/rotary.h"
#include "passes/match.h"
#include "passes/rewrite.h"

namespace azl {
namespace {

using enum ScalarFunction;

bool is_half_of(Value part, Value x, const Dim& start, int64_t step) {
  const auto* op = part.from<Slice>();
  const Graph& graph = x.graph();
  return op != nullptr && part.operand(0) == x && op->axis == x.rank() - 1 && op->step.is(step) &&
         graph.same(op->start, start) && graph.same(2 * op->size, x.dim(-1));
}

bool joins_two_on_last_axis(Value value) {
  const auto* op = value.from<Concat>();
  return op != nullptr && op->axis == value.rank() - 1 && value.node().inputs().size() == 2;
}

// concat(-x[half:], x[:half])
bool turns_halves(Value turned, Value x) {
  return joins_two_on_last_axis(turned) && is_from(turned.operand(0), kNegate) &&
         is_half_of(turned.operand(0).operand(0), x, floor_div(x.dim(-1), 2), 1) &&
         is_half_of(turned.operand(1), x, 0, 1);
}

// The operand of an unsqueeze at the end, or null.
Value before_stacking(Value value) {
  if (value.from<Reshape>() == nullptr) return {};
  Shape shape = value.operand(0).shape();
  shape.emplace_back(1);
  return value.graph().same(shape, value.shape()) ? value.operand(0) : Value();
}

// flatten(stack(-x[1::2], x[0::2]))
bool turns_neighbours(Value turned, Value x) {
  if (turned.from<Reshape>() == nullptr || !joins_two_on_last_axis(turned.operand(0))) return false;
  const Value first = before_stacking(turned.operand(0).operand(0));
  const Value second = before_stacking(turned.operand(0).operand(1));
  return is_from(first, kNegate) && is_half_of(first.operand(0), x, 1, 2) &&
         is_half_of(second, x, 0, 2);
}

Value rotary(Value sum, Value x, Value cos, Value turned, Value sin) {
  if (x.rank() == 0 || !has_shape_of(turned, x)) return {};
  const bool interleaved = turns_neighbours(turned, x);
  if (!interleaved && !turns_halves(turned, x)) return {};
  if (!sum.operand(0).has_one_use() || !sum.operand(1).has_one_use()) {
    remark(sum.node(), "not fused into a rotary embedding: something else uses one of its terms");
    return {};
  }
  if (!has_shape_of(x, sum)) {
    remark(sum.node(), "not fused into a rotary embedding: the angles may stretch {} to {}", x,
           sum);
    return {};
  }
  return emit(Rotary{interleaved}, {x, broadcast_to(cos, x.shape()), broadcast_to(sin, x.shape())});
}

// x * cos + turned(x) * sin, in any order.
Value recognize_sum(Value sum) {
  for (const auto& [plain, crossed] : both_orders(sum)) {
    if (!is_from(plain, kMultiply) || !is_from(crossed, kMultiply)) return {};
    for (const auto& [x, cos] : both_orders(plain)) {
      for (const auto& [turned, sin] : both_orders(crossed)) {
        if (const Value result = rotary(sum, x, cos, turned, sin)) return result;
      }
    }
  }
  return {};
}

// concat(rotary(x[:size]), x[size:]), as in models that turn only a part of each head.
Value recognize_partial(Value joined) {
  const Value rotated = joined.operand(0);
  const Value rest = joined.operand(1);
  if (rotated.from<Rotary>() == nullptr || !rotated.has_one_use()) return {};
  const auto* head = rotated.operand(0).from<Slice>();
  const auto* tail = rest.from<Slice>();
  if (head == nullptr || tail == nullptr) return {};
  const Value x = rest.operand(0);
  const int last = x.rank() - 1;
  if (rotated.operand(0).operand(0) != x || !has_shape_of(x, joined) ||
      *head != Slice{last, 0, head->size} || *tail != Slice{last, head->size, tail->size}) {
    return {};
  }
  return emit(*rotated.from<Rotary>(), {x, rotated.operand(1), rotated.operand(2)});
}

}  // namespace

Graph recognize_rotary(const Graph& graph) {
  return rewrite(graph, [](const Node& node) -> Values {
    if (node.types().size() != 1 || !is_float(node.output().dtype())) return {};
    const Value value = node.output();
    if (is_from(value, kAdd)) return replace_with(recognize_sum(value));
    return joins_two_on_last_axis(value) ? replace_with(recognize_partial(value)) : Values{};
  });
}

}  // namespace azl
