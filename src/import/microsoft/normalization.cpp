// The norms of the com.microsoft domain.
#include "import/normalization.h"

#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/norm.h"
#include "ops/reduce.h"

namespace azl::import {
namespace {

constexpr float kEpsilon = 1e-12F;

template <bool kCentre>
Values skip_normalization(NodeContext& node) {
  constexpr size_t kInputBias = kCentre ? 4 : 3;
  const Norm op{node.float_attribute("epsilon", kEpsilon), kCentre};
  const Value x = node.input(0);
  Value sum = x;
  if (node.has_input(kInputBias)) sum = sum + broadcast_to(node.input(kInputBias), {x.dim(-1)});
  sum = sum + broadcast_to(node.input(1), x.shape());
  const Value y = norm(op, sum, -1, node.input(2), kCentre ? node.optional_input(3) : Value());
  if (!node.wants_output(1) && !node.wants_output(2)) return {y, {}, {}, sum};

  const NormStatistics statistics = norm_statistics(op, sum, sum.rank() - 1);
  const Value inverse_deviation = cast(statistics.inverse_deviation, DType::kFloat32);
  const Value mean = kCentre ? cast(statistics.mean, DType::kFloat32)
                             : full(node.graph(), inverse_deviation.shape(), 0, DType::kFloat32);
  return {y, mean, inverse_deviation, sum};
}

// How many tokens of each entry the mask keeps; zeros without a mask.
Value mask_index(NodeContext& node, const Shape& tokens) {
  if (!node.has_input(7)) return full(node.graph(), {tokens[0]}, 0, DType::kInt32);
  const Value mask = broadcast_to(node.input(7), tokens);
  const Value kept = cast(equal(mask, scalar_like(mask, 1)), DType::kInt32);
  return squeeze(reduce(Reduction::kSum, kept, {1}), {1});
}

Values embed_layer_normalization(NodeContext& node) {
  const Value words = node.input(0);
  if (words.rank() != 2) fail("the token ids {} need two axes", words);
  const auto look_up = [&](size_t i, Value ids) {
    const Value table = node.input(i);
    if (table.rank() != 2) fail("the embeddings {} need two axes", table);
    return broadcast_to(gather(table, ids, 0), {words.dim(0), words.dim(1), node.input(2).dim(1)});
  };
  const Value positions = node.has_input(8) ? node.input(8) : iota(node.graph(), words.dim(1));
  Value sum = look_up(2, words) + look_up(3, positions);
  if (node.has_input(1) || node.has_input(4)) sum = sum + look_up(4, node.input(1));
  const Norm op{node.float_attribute("epsilon", kEpsilon)};
  return {norm(op, sum, -1, node.input(5), node.input(6)), mask_index(node, words.shape()), sum};
}

Value group_norm(NodeContext& node) {
  const Value x = node.input(0);
  const int64_t groups = node.int_attribute("groups");
  if (!is_float(x.dtype()) || x.rank() < 3 || groups < 1) {
    fail("cannot normalise {} in {} groups", x, groups);
  }
  const int64_t activation = node.int_attribute("activation");
  if (activation != 0 && activation != 1) fail("activation is {}, not 0 or 1", activation);
  const bool channels_last = node.flag("channels_last", true);
  Value y = normalize_groups(channels_last ? to_channels_first(x) : x, groups,
                             node.float_attribute("epsilon", 1e-5F), node.input(1), node.input(2));
  if (activation == 1) y = unary(ScalarFunction::kSilu, y);
  return channels_last ? to_channels_last(y) : y;
}

}  // namespace

void add_microsoft_normalization_operators(OperatorTable& table) {
  table.insert(table.end(),
               {
                   {kMicrosoft, "SkipLayerNormalization", 1, skip_normalization<true>},
                   {kMicrosoft, "SkipSimplifiedLayerNormalization", 1, skip_normalization<false>},
                   {kMicrosoft, "EmbedLayerNormalization", 1, embed_layer_normalization},
                   {kMicrosoft, "GroupNorm", 1, group_norm},
               });
}

}  // namespace azl::import
