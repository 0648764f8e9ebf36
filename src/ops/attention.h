// Scaled dot-product attention.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"
#include "kernels/attention.h"

namespace azl {

using kernels::UndefinedRows;

// softmax(masks(cap(scale * q k^T))) v, in the compute type of q.
//
// The result is [batch, query, head, value size], the order in which the next layer wants it.
struct Attention {
  static constexpr std::string_view kName = "attention";

  enum Operand : uint8_t {
    kQuery,      // [batch, head, query, key size]
    kKey,        // [batch, key head, key, key size]; consecutive heads share a key head.
    kValue,      // [batch, key head, key, value size]
    kScale,      // A scalar of the compute type.
    kPositions,  // Optional, int64 [batch]: the position of the first query among the keys.
    kKeyCounts,  // Optional, int64 [batch]: how many keys are in use.
    kSinks,      // Optional, [head]: one more score, whose value is zero.
    kFirstMask,  // One for each of `fills`: [batch, head, query, key], where any size may be 1.
  };

  double softcap = 0;  // If positive, scores become softcap * tanh(score / softcap).

  // How far from its position a query sees; negative for no limit. Causal attention has `after` 0.
  int64_t before = -1;
  int64_t after = -1;

  // A mask with a fill is boolean, and the fill replaces the scores where it is false. A mask
  // without is added, and the sums are rounded to its type.
  std::vector<std::optional<double>> fills;

  std::optional<double> floor;  // Scores are raised to this after the masks.

  UndefinedRows undefined_rows = UndefinedRows::kNan;

  Types infer(Graph& graph, ValueSpan inputs) const;
  Values decompose(Graph& graph, ValueSpan inputs) const;
  std::string describe() const;
  bool operator==(const Attention&) const = default;
};

// An Attention node in the making.
class AttentionBuilder {
 public:
  // The scale is 1 / sqrt(key size) unless it is set.
  AttentionBuilder(Value q, Value k, Value v);

  Attention& op() { return op_; }

  void set_scale(Value scale);
  void set_scale(double scale);
  void set_positions(Value positions);  // A scalar, or one for each batch entry.
  void set_key_counts(Value counts);
  void set_sinks(Value sinks) { operands_[Attention::kSinks] = sinks; }

  // Masks broadcast to the shape of the scores, and apply in the order in which they are given.
  void add_bias(Value bias) { add_mask(bias, std::nullopt); }
  void keep_only(Value kept, double fill) { add_mask(kept, fill); }

  Value build() const { return emit(op_, operands_); }

  // The scores, [batch, head, query, key] in the compute type, after each step.
  struct Scores {
    Value scaled;
    Value capped;
    Value masked;
    Value weights;
    Value visible;  // Where the window and the key counts let a query see; null if everywhere.
  };
  Scores scores() const;

 private:
  void add_mask(Value mask, std::optional<double> fill);

  Attention op_;
  Values operands_;
};

// 1 / sqrt(key_size), as a scalar in the graph and the compute type of `model`.
Value default_scale(const Dim& key_size, Value model);

// [batch, sequence, heads * size] to [batch, heads, sequence, size].
Value split_heads(Value x, const Dim& heads);

// Repeats each head of [batch, head, ...] until there are `heads`.
Value repeat_heads(Value x, const Dim& heads);

}  // namespace azl
