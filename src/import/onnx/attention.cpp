// Attention, FlexAttention and RotaryEmbedding.
#include "import/attention.h"

#include <limits>

#include "import/microsoft/attention.h"
#include "import/scope.h"
#include "ops/attention.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/rotary.h"
#include "ops/softmax.h"

namespace azl::import {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Value head_input(NodeContext& node, size_t i, std::string_view heads_attribute) {
  const Value x = node.input(i);
  if (x.rank() != node.input(0).rank() || (x.rank() != 3 && x.rank() != 4)) {
    fail("queries, keys and values must all have 3 axes or all 4, but input {} is {}", i, x);
  }
  return x.rank() == 3 ? split_heads(x, node.int_attribute(heads_attribute)) : x;
}

// The fused operator never takes the softmax in less than float32.
DType working_type(NodeContext& node, Value q, Value v) {
  if (!is_float(q.dtype()) || !is_float(v.dtype())) fail("cannot attend with {} to {}", q, v);
  const DType asked = node.dtype_attribute("softmax_precision", q.dtype());
  if (!is_float(asked)) fail("softmax_precision is {}, not a float type", asked);
  for (const DType dtype : {asked, q.dtype(), v.dtype()}) {
    if (dtype == DType::kFloat64) return dtype;
  }
  return q.dtype() == v.dtype() ? q.dtype() : DType::kFloat32;
}

// Keys past the end of a short mask are hidden.
void add_mask(AttentionBuilder& attention, Value mask, DType dtype, const Dim& keys) {
  const bool is_boolean = mask.dtype() == DType::kBool;
  if (!is_boolean) mask = cast(mask, dtype);
  Graph& graph = mask.graph();
  if (mask.rank() > 0 && !graph.same(mask.dim(-1), keys)) {
    graph.require_at_least(keys, mask.dim(-1), "the mask {} is longer than the {} keys", mask,
                           keys);
    Shape rest = mask.shape();
    rest.back() = max(keys - mask.dim(-1), 0);
    mask = concat({mask, full(graph, rest, is_boolean ? 0 : -kInfinity, mask.dtype())}, -1);
  }
  if (is_boolean) {
    attention.keep_only(mask, -kInfinity);
  } else {
    attention.add_bias(mask);
  }
}

int64_t window_size(NodeContext& node, std::string_view name) {
  const int64_t size = node.int_attribute(name, -1);
  if (size < -1) fail("{} is {}, but must be at least -1", name, size);
  return size;
}

void add_window(NodeContext& node, AttentionBuilder& attention, const Dim& queries) {
  attention.op().before = window_size(node, "left_window_size");
  attention.op().after = window_size(node, "right_window_size");
  if (node.flag("is_causal")) attention.op().after = 0;
  if (node.has_input(6)) {
    if (node.has_input(4)) fail("nonpad_kv_seqlen cannot be used together with past_key");
    const Value counts = cast(node.input(6), DType::kInt64);
    attention.set_key_counts(counts);
    attention.set_positions(counts - dim_scalar(node.graph(), queries));
  } else if (node.has_input(4)) {
    attention.set_positions(dim_scalar(node.graph(), node.input(4).dim(2)));
  }
}

Value scores_output(NodeContext& node, const AttentionBuilder& attention) {
  const AttentionBuilder::Scores scores = attention.scores();
  const Values stages = {scores.scaled, scores.capped, scores.masked, scores.weights};
  const int64_t mode = node.int_attribute("qk_matmul_output_mode", 0);
  if (mode < 0 || mode > 3) fail("qk_matmul_output_mode is {}, not 0, 1, 2 or 3", mode);
  return cast(stages[mode], node.input(0).dtype());
}

Values attention(NodeContext& node) {
  const Value q = head_input(node, 0, "q_num_heads");
  Value k = head_input(node, 1, "kv_num_heads");
  Value v = head_input(node, 2, "kv_num_heads");
  if (node.has_input(4) || node.has_input(5)) {
    k = concat({node.input(4), k}, 2);
    v = concat({node.input(5), v}, 2);
  }
  const DType dtype = working_type(node, q, v);
  AttentionBuilder attention(cast(q, dtype), cast(k, dtype), cast(v, dtype));
  if (node.has_attribute("scale")) attention.set_scale(node.float_attribute("scale"));
  attention.op().softcap = node.float_attribute("softcap", 0.0F);
  attention.op().undefined_rows = UndefinedRows::kZeroIfMasked;
  if (node.has_input(3)) add_mask(attention, node.input(3), dtype, k.dim(2));
  add_window(node, attention, q.dim(2));

  const Value y = cast(attention.build(), q.dtype());
  return {node.input(0).rank() == 3 ? merge_axes(y, 2, 4) : swap_axes(y, 1, 2), k, v,
          node.wants_output(3) ? scores_output(node, attention) : Value()};
}

Value modified(NodeContext& node, std::string_view modifier, Value x) {
  if (!node.has_attribute(modifier)) return x;
  const Values results = inline_graph(node, node.graph_attribute(modifier), {x});
  if (results.size() != 1 || results[0].dtype() != x.dtype() || results[0].rank() != x.rank()) {
    fail("{} must give one result like its input, {}", modifier, x);
  }
  return broadcast_to(results[0], x.shape());
}

// The modifiers see whole matrices, so this is spelled out. Those that only cap or mask the scores
// are fused afterwards, like any other spelled-out attention.
Value flex_attention(NodeContext& node) {
  const Value q = node.input(0);
  const Value v = node.input(2);
  AttentionBuilder attention(q, node.input(1), v);
  if (node.has_attribute("scale")) attention.set_scale(node.float_attribute("scale"));
  const DType dtype = node.dtype_attribute("softmax_precision", compute_type(q.dtype()));
  const Value scores = modified(node, "score_mod", cast(attention.scores().scaled, dtype));
  const Value weights = modified(node, "prob_mod", softmax(scores, -1));
  return cast(matmul(weights, repeat_heads(cast(v, dtype), q.dim(1))), q.dtype());
}

Value rotary_embedding(NodeContext& node) {
  const Value x = node.input(0);
  const RotaryTables tables{node.input(1), node.input(2), node.optional_input(3),
                            node.flag("interleaved")};
  return rotate_heads(x, tables, x.rank() == 3 ? node.int_attribute("num_heads") : 1,
                      node.int_attribute("rotary_embedding_dim", 0));
}

}  // namespace

Value rotate_heads(Value x, const RotaryTables& tables, const Dim& heads, int64_t rotated_size) {
  if (x.rank() != 3 && x.rank() != 4) fail("the input {} needs three or four axes", x);
  const Value positions = tables.positions;
  if (positions && positions.rank() != 2) fail("the positions {} need two axes", positions);
  const int head_axis = x.rank() == 3 ? 2 : 1;
  const Value split = x.rank() == 3 ? swap_axes(split_heads(x, heads), 1, 2) : x;
  const Dim size = rotated_size != 0 ? Dim(rotated_size) : split.dim(3);
  const auto per_token = [&](Value table) {
    const int rank = positions ? 2 : 3;
    if (table.rank() != rank) fail("the table of angles {} needs {} axes", table, rank);
    x.graph().require_equal(2 * table.dim(-1), size,
                            "the table of angles {} cannot rotate {} elements", table, size);
    return unsqueeze(positions ? gather(table, positions, 0) : table, {head_axis});
  };
  const Value y =
      rotate_pairs(split, per_token(tables.cos), per_token(tables.sin), tables.interleaved);
  return reshape(y, x.shape());
}

void add_attention_operators(OperatorTable& table) {
  table.insert(table.end(), {
                                {kOnnx, "Attention", 23, attention},
                                {kOnnx, "RotaryEmbedding", 23, rotary_embedding},
                                {kPreview, "FlexAttention", 1, flex_attention},
                                {kOnnx, "LinearAttention", 27, linear_attention},
                            });
  add_microsoft_attention_operators(table);
}

}  // namespace azl::import
