// The parts of the image family, and what they share.
#pragma once

#include "import/operands.h"
#include "import/operator_table.h"

namespace azl::import {

void add_pool_operators(OperatorTable& table);
void add_resize_operators(OperatorTable& table);
void add_vision_operators(OperatorTable& table);

// Input 0, which must be [N, C, spatial...] with at least one spatial axis, or exactly as many as
// are asked for.
Value image_input(const NodeContext& node, std::optional<int> spatial_axes = {});

// Whether input `i` is there. Exporters also write an empty tensor for one that they do not use.
bool is_given(const NodeContext& node, size_t i);

// The size of an axis over a positive divisor, of which it must be a multiple.
Dim divided_axis(Value x, int axis, int64_t divisor);

}  // namespace azl::import
