// The attention operators of the com.microsoft domain.
#pragma once

#include "import/operator_table.h"

namespace azl::import {

// What Attention and QAttention do after their projection. `qkv` is [batch, sequence, the sizes of
// q, k and v together], with the bias added. The other operands may be null. Returns the output and
// the present keys and values.
Values attend_projected(NodeContext& node, Value qkv, Value mask_index, Value past,
                        Value attention_bias = {}, std::optional<Dim> past_length = {});

Values group_query_attention(NodeContext& node);

void add_microsoft_attention_operators(OperatorTable& table);

}  // namespace azl::import
