// Division of sizes that have factors in common.
#pragma once

#include <optional>

#include "shape/dim.h"

namespace azl {

// floor_div(a, b) wherever b is positive, if b is one term whose factors every term of `a` has.
std::optional<Dim> cancelled_quotient(const Dim& a, const Dim& b);

}  // namespace azl
