#include "cpu/passes/merge_matmuls.h"

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "cpu/fused_matmul.h"
#include "ir/remarks.h"
#include "ops/movement.h"
#include "passes/rewrite.h"

namespace azl::cpu {
namespace {

using Siblings = std::vector<const Node*>;

Value weights_of(const Node& node) {
  return node.input(FusedMatMul::kRight);
}

EpilogueTerms terms_of(const Node& node) {
  return EpilogueTerms::of(node, FusedMatMul::kEpilogueOperands,
                           node.as<FusedMatMul>()->activation);
}

bool has_one_constant_matrix(const Node& node) {
  return node.as<FusedMatMul>() != nullptr && !node.is_constant() &&
         node.inputs().size() == FusedMatMul::kRight + 1 && is_packable(weights_of(node));
}

// Why a product cannot join those of `group`, or nothing if it can.
std::string_view obstacle(const Node& node, const Siblings& group) {
  const EpilogueTerms terms = terms_of(node);
  if (!weights_of(node).has_one_use()) return "its weights are shared, and would be held twice";
  if (terms.residual || terms.scale) return "it has a residual or a scale of its own";
  if (terms.bias && !terms.bias.is_constant()) return "its bias is not constant";
  if (!group.empty() && weights_of(*group.front()).dtype() != weights_of(node).dtype()) {
    return "its weights are of another type";
  }
  return {};
}

// The products of each left operand, in the graph's order.
std::unordered_map<Value, Siblings, ValueHash> find_siblings(const Graph& graph) {
  std::unordered_map<Value, int, ValueHash> counts;
  for (const Node* node : graph.nodes()) {
    if (has_one_constant_matrix(*node)) ++counts[node->input(0)];
  }
  std::unordered_map<Value, Siblings, ValueHash> groups;
  for (const Node* node : graph.nodes()) {
    if (!has_one_constant_matrix(*node) || counts[node->input(0)] < 2) continue;
    Siblings& group = groups[node->input(0)];
    if (const std::string_view reason = obstacle(*node, group); reason.empty()) {
      group.push_back(node);
    } else {
      remark(*node, "not merged with the other products of its input: {}", reason);
    }
  }
  std::erase_if(groups, [](const auto& entry) { return entry.second.size() < 2; });
  return groups;
}

Value merged_bias(const Siblings& group, Rebuilder& rebuilder) {
  const auto has_bias = [](const Node* node) { return static_cast<bool>(terms_of(*node).bias); };
  if (std::ranges::none_of(group, has_bias)) return {};
  Values parts;
  for (const Node* node : group) {
    const Shape shape = {weights_of(*node).dim(1)};
    parts.push_back(has_bias(node) ? rebuilder.mapped(terms_of(*node).bias)
                                   : full(rebuilder.graph(), shape, -0.0, DType::kFloat32));
  }
  return concat(std::move(parts), 0);
}

// An activation that they do not all share is applied to its own slice.
void merge(const Siblings& group, Rebuilder& rebuilder) {
  const kernels::Activation first = terms_of(*group.front()).activation;
  bool is_shared = true;
  Values weights;
  Origin origin;
  for (const Node* node : group) {
    is_shared = is_shared && terms_of(*node).activation == first;
    weights.push_back(rebuilder.mapped(weights_of(*node)));
    origin.insert(origin.end(), node->origin().begin(), node->origin().end());
  }
  rebuilder.graph().set_origin(origin);
  const Value product = fused_matmul(rebuilder.mapped(group.front()->input(0)), weights,
                                     {.bias = merged_bias(group, rebuilder),
                                      .activation = is_shared ? first : kernels::Activation()});
  Dim start = 0;
  for (const Node* node : group) {
    rebuilder.graph().set_origin(node->origin());
    const Dim& columns = weights_of(*node).dim(1);
    const Value part = slice(product, -1, start, columns);
    rebuilder.bind(node->output(), is_shared ? part : activate(part, terms_of(*node).activation));
    start = start + columns;
  }
}

}  // namespace

Graph merge_matmuls(const Graph& graph) {
  const auto groups = find_siblings(graph);
  std::vector<const Siblings*> group_of(graph.nodes().size());
  for (const auto& [left, group] : groups) {
    for (const Node* node : group) group_of[node->id()] = &group;
  }

  // Constants go first, as the merged product takes the place of the earliest sibling.
  Rebuilder rebuilder(graph);
  for (const Node* node : graph.nodes()) {
    if (node->is_constant()) rebuilder.copy(*node);
  }
  for (const Node* node : graph.nodes()) {
    const Siblings* group = group_of[node->id()];
    if (group == nullptr && !node->is_constant()) rebuilder.copy(*node);
    if (group != nullptr && node == group->front()) merge(*group, rebuilder);
  }
  return rebuilder.finish();
}

}  // namespace azl::cpu
