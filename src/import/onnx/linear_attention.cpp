// LinearAttention.
#include "ops/linear_attention.h"

#include "import/attention.h"
#include "import/floats.h"
#include "ops/attention.h"
#include "ops/elementwise.h"
#include "ops/movement.h"

namespace azl::import {
namespace {

struct UpdateRule {
  bool decays;
  bool corrects;
};

// [batch, token, heads * size] to [batch, token, repeated heads, size].
Value head_input(NodeContext& node, size_t i, int64_t heads, int64_t repeated) {
  return swap_axes(repeat_heads(split_heads(float32_input(node, i), heads), repeated), 1, 2);
}

void check_presence(NodeContext& node, size_t i, std::string_view name, bool is_needed) {
  if (node.has_input(i) == is_needed) return;
  fail("this update rule {} the input {}", is_needed ? "needs" : "does not take", name);
}

}  // namespace

Values linear_attention(NodeContext& node) {
  const auto rule = node.choice<UpdateRule>("update_rule", {{"gated_delta", {true, true}},
                                                            {"gated", {true, false}},
                                                            {"delta", {false, true}},
                                                            {"linear", {false, false}}});
  check_presence(node, 4, "decay", rule.decays);
  check_presence(node, 5, "beta", rule.corrects);
  const int64_t query_heads = node.int_attribute("q_num_heads");
  const int64_t key_heads = node.int_attribute("kv_num_heads");
  const int64_t value_heads = node.int_attribute("v_num_heads", 0);
  if (query_heads < 1 || key_heads < 1 || value_heads < 0 || query_heads % key_heads != 0 ||
      (value_heads > 0 && (query_heads != key_heads || value_heads % key_heads != 0))) {
    fail("{} query heads, {} key heads and {} value heads do not go together", query_heads,
         key_heads, value_heads);
  }
  const int64_t heads = value_heads > 0 ? value_heads : key_heads;
  const int64_t readers = query_heads / key_heads;
  const Value q =
      split_axis(head_input(node, 0, query_heads, heads * readers), 2, {heads, readers});
  const Value k = head_input(node, 1, key_heads, heads);
  const Value v = head_input(node, 2, heads, heads);
  const Value state = node.has_input(3) ? float32_input(node, 3)
                                        : full(node.graph(), {k.dim(0), heads, k.dim(3), v.dim(3)},
                                               0, DType::kFloat32);
  const Value decay =
      rule.decays ? broadcast_to(exp(head_input(node, 4, heads, heads)), k.shape()) : Value();
  const Value rate =
      rule.corrects ? broadcast_to(float32_input(node, 5), {k.dim(0), k.dim(1), heads}) : Value();
  Values results = emit_all(LinearAttention{node.wants_output(2)}, {q, k, v, state, decay, rate});

  const float scale = node.float_attribute("scale", 0.0F);
  const Value factor = scale != 0 ? scalar_like(q, scale) : default_scale(k.dim(3), q);
  results[0] = cast(merge_axes(results[0], 2, 5) * factor, node.input(0).dtype());
  for (size_t i = 1; i < results.size(); ++i) {
    results[i] = cast(results[i], node.input(node.has_input(3) ? 3 : 0).dtype());
  }
  return results;
}

}  // namespace azl::import
