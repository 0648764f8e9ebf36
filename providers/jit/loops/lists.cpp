#include "jit/loops/lists.h"

#include <algorithm>

#include "ir/constants.h"
#include "jit/loops/variance.h"
#include "ops/control_flow.h"
#include "ops/sequence.h"
#include "passes/rewrite.h"

namespace azl::jit {
namespace {

// Whether the state starts as an empty sequence, and each trip only appends one tensor to it.
bool is_list(const Node& loop, size_t state) {
  const Graph& body = *loop.as<Loop>()->body;
  const Value first = loop.input(kFirstState + state);
  const Value current = body.inputs()[kFirstState + state];
  const Value next = body.outputs()[1 + state];
  if (first.from<MakeSequence>() == nullptr || !first.node().inputs().empty()) return false;
  if (next.from<SequenceInsert>() == nullptr || next.operand(0) != current) return false;
  const DType dtype = next.operand(1).dtype();
  return !next.node().input(2) && current.has_one_use() && next.has_one_use() &&
         is_numeric(dtype) && !is_sub_byte(dtype);
}

// The items of a sequence may differ in shape, and the slices of a stack may not.
bool keeps_all_sizes(const Loop& op, const std::vector<bool>& lists) {
  const Graph& body = *op.body;
  for (size_t state = 0; state < op.state_count; ++state) {
    const Value current = body.inputs()[kFirstState + state];
    const Value next = body.outputs()[1 + state];
    if (lists[state]) continue;
    if (current.type().is_opaque() || !body.same(current.shape(), next.shape())) return false;
  }
  return std::ranges::all_of(body.nodes(),
                             [](const Node* node) { return node->bound_symbols().empty(); });
}

// The lists' items come after the other slices.
Graph body_without(const Graph& body, const std::vector<bool>& lists) {
  Values dropped;
  Values outputs = {body.outputs()[0]};
  Values items;
  for (size_t i = 0; i + 1 < body.outputs().size(); ++i) {
    const Value output = body.outputs()[1 + i];
    if (lists[i]) {
      dropped.insert(dropped.end(), {output, output.operand(0)});
      items.push_back(output.operand(1));
    } else {
      outputs.push_back(output);
    }
  }
  outputs.insert(outputs.end(), items.begin(), items.end());

  Rebuilder builder(body);
  for (const Node* node : body.nodes()) {
    const auto is_its_value = [&](Value value) { return &value.node() == node; };
    if (std::ranges::none_of(dropped, is_its_value)) builder.copy(*node);
  }
  builder.graph().finish(builder.mapped(outputs));
  return std::move(builder.graph());
}

Values emit_stacking_loop(const Node& loop, const std::vector<bool>& lists) {
  const Loop& old = *loop.as<Loop>();
  Loop op = {std::make_shared<const Graph>(body_without(*old.body, lists)), old.state_count,
             old.results, old.empty_stacks};
  Values operands = loop.inputs();
  size_t kept = 0;
  for (size_t state = 0; state < old.state_count; ++state) {
    if (!lists[state]) {
      ++kept;
      continue;
    }
    operands.erase(operands.begin() + static_cast<int64_t>(kFirstState + kept));
    op.results.erase(op.results.begin() + static_cast<int64_t>(kept));
    const Value item = old.body->outputs()[1 + state].operand(1);
    op.results.push_back({item.dtype(), std::vector<std::optional<Dim>>(item.rank() + 1)});
    op.empty_stacks.push_back({item.dtype(), Shape(item.rank() + 1, 0)});
  }
  op.state_count = kept;
  return loop.graph().add(make_op(std::move(op)), std::move(operands));
}

Values with_lists_stacked(const Node& loop) {
  const auto* op = loop.as<Loop>();
  if (op == nullptr) return {};
  std::vector<bool> lists(op->results.size());
  for (size_t state = 0; state < op->state_count; ++state) lists[state] = is_list(loop, state);
  const auto count = std::count(lists.begin(), lists.end(), true);
  if (count == 0 || !keeps_all_sizes(*op, lists)) return {};

  const Values results = emit_stacking_loop(loop, lists);
  const Value one = scalar(loop.graph(), 1, DType::kInt64);
  auto other = results.begin();
  auto stack = results.end() - count;
  Values replacement;
  for (const bool is_stacked : lists) {
    replacement.push_back(
        is_stacked ? emit(SplitToSequence{.axis = 0, .keeps_axis = false}, {*stack++, one})
                   : *other++);
  }
  return replacement;
}

}  // namespace

Graph stack_lists(const Graph& graph) {
  return rewrite(graph, [](const Node& node) { return with_lists_stacked(node); });
}

}  // namespace azl::jit
