#include "cpu/passes/merge_block_matmuls.h"

#include <unordered_map>
#include <vector>

#include "cpu/fused_quantized.h"
#include "ops/movement.h"
#include "passes/rewrite.h"

namespace azl::cpu {
namespace {

using Siblings = std::vector<const Node*>;

constexpr size_t kOperands = 4;

// Larger products gain nothing, and their weights would be copied once more while they are packed.
constexpr int64_t kMostCodeBytes = int64_t{4} << 20;

// Weights that another node uses too would be held once more.
bool can_merge(const Node& node) {
  return is_fast_block_product(node) && !node.is_constant() && node.input(1).has_one_use() &&
         node.input(1).type().count().value() <= kMostCodeBytes;
}

bool are_alike(const Node& a, const Node& b) {
  const auto type_of = [](Value x) { return x ? x.dtype() : DType::kUndefined; };
  return a.op().equals(b.op()) && type_of(a.input(2)) == type_of(b.input(2)) &&
         type_of(a.input(3)) == type_of(b.input(3));
}

void merge(const Siblings& group, Rebuilder& rebuilder) {
  Origin origin;
  for (const Node* node : group) {
    origin.insert(origin.end(), node->origin().begin(), node->origin().end());
  }
  rebuilder.graph().set_origin(origin);
  const Node& first = *group.front();
  Values operands = {rebuilder.mapped(first.input(0))};
  for (size_t i = 1; i < kOperands && first.input(i); ++i) {
    Values parts;
    for (const Node* node : group) parts.push_back(rebuilder.mapped(node->input(i)));
    operands.push_back(concat(std::move(parts), 0));
  }
  const Value product = emit(*first.as<BlockMatMul>(), std::move(operands));
  Dim start = 0;
  for (const Node* node : group) {
    rebuilder.graph().set_origin(node->origin());
    const Dim& columns = node->output().dim(-1);
    rebuilder.bind(node->output(), slice(product, -1, start, columns));
    start = start + columns;
  }
}

}  // namespace

Graph merge_block_matmuls(const Graph& graph) {
  std::unordered_map<Value, Siblings, ValueHash> groups;
  std::vector<const Siblings*> group_of(graph.nodes().size());
  for (const Node* node : graph.nodes()) {
    if (!can_merge(*node)) continue;
    Siblings& group = groups[node->input(0)];
    if (!group.empty() && !are_alike(*group.front(), *node)) continue;
    group.push_back(node);
    group_of[node->id()] = &group;
  }

  // Constants go first, as the merged product takes the place of the earliest sibling.
  Rebuilder rebuilder(graph);
  for (const Node* node : graph.nodes()) {
    if (node->is_constant()) rebuilder.copy(*node);
  }
  for (const Node* node : graph.nodes()) {
    const Siblings* group = group_of[node->id()];
    if (group != nullptr && group->size() > 1) {
      if (node == group->front()) merge(*group, rebuilder);
    } else if (!node->is_constant()) {
      rebuilder.copy(*node);
    }
  }
  return rebuilder.finish();
}

}  // namespace azl::cpu
