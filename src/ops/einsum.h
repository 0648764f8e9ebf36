// Einstein summation, built from transposes, slices, reductions and matrix products.
#pragma once

#include <string_view>

#include "ir/graph.h"

namespace azl {

// The equation is as in NumPy: "bij,bjk->bik", "...ii". Operands are contracted from the left.
Value einsum(std::string_view equation, const Values& operands);

}  // namespace azl
