#include "cpu/passes/legalize.h"

#include <algorithm>

#include "cpu/kernel_table.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "passes/rewrite.h"

namespace azl::cpu {
namespace {

bool moves_packed_elements(const Node& node) {
  if (node.op().moved_operands(node.inputs().size()) == 0) return false;
  const DType dtype = node.input(0).dtype();
  if (!is_sub_byte(dtype) || node.as<Reshape>() != nullptr) return false;
  // Embedding tables stay packed: their gather has a kernel wherever no element straddles a byte.
  return node.as<Gather>() == nullptr || 8 % bit_width(dtype) != 0;
}

bool needs_decomposing(const Node& node) {
  return node.op().traits().is_composite && find_kernel(node) == nullptr;
}

Values move_widened(const Node& node) {
  const DType packed = node.input(0).dtype();
  const DType wide = is_float(packed) ? DType::kFloat16 : DType::kInt8;
  Values inputs = node.inputs();
  for (size_t i = 0; i < node.op().moved_operands(inputs.size()); ++i) {
    if (node.input(i)) inputs[i] = cast(inputs[i], wide);
  }
  Values results = node.graph().add(node.op_ref(), std::move(inputs));
  results[0] = cast(results[0], packed);
  return results;
}

Values legalize_node(const Node& node) {
  if (needs_decomposing(node)) return node.op().decompose(node.graph(), node.inputs());
  return moves_packed_elements(node) ? move_widened(node) : Values();
}

bool is_legal(const Graph& graph) {
  return std::all_of(graph.nodes().begin(), graph.nodes().end(), [](const Node* node) {
    return node->is_constant() || (!needs_decomposing(*node) && !moves_packed_elements(*node));
  });
}

}  // namespace

Graph legalize(const Graph& graph) {
  constexpr int kMostRounds = 8;
  const auto rule = [](const Node& node) { return legalize_node(node); };
  Graph current = rewrite(graph, rule);
  // A decomposition may use other composites.
  for (int round = 1; !is_legal(current); ++round) {
    AZL_ASSERT(round < kMostRounds);
    current = rewrite(current, rule);
  }
  return current;
}

}  // namespace azl::cpu
