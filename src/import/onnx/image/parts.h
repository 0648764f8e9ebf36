// The parts of the image family, and what they share.
#pragma once

#include "import/operands.h"
#include "import/operator_table.h"

namespace azl::import {

void add_pool_operators(OperatorTable& table);
void add_resize_operators(OperatorTable& table);

// Input 0, which must be [N, C, spatial...] with at least one spatial axis, or exactly as many as
// are asked for.
Value image_input(const NodeContext& node, std::optional<int> spatial_axes = {});

}  // namespace azl::import
