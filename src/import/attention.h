// What the importers of attention operators share across domains.
#pragma once

#include "import/operator_table.h"

namespace azl::import {

// With `positions`, [batch, sequence], the tables are [position, pair]. Without, they are
// [batch, sequence, pair].
struct RotaryTables {
  Value cos;
  Value sin;
  Value positions;
  bool interleaved = false;
};

// Rotates [batch, head, sequence, size], or [batch, sequence, heads * size]. Only the first
// `rotated_size` elements of each head turn, or all if that is 0.
Value rotate_heads(Value x, const RotaryTables& tables, const Dim& heads, int64_t rotated_size);

Values linear_attention(NodeContext& node);

}  // namespace azl::import
