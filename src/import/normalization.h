// What the importers of normalisations share across domains.
#pragma once

#include "import/operator_table.h"

namespace azl::import {

// Normalises each group of channels of [N, C, ...]. The gain and the bias are [C].
Value normalize_groups(Value x, const Dim& groups, double epsilon, Value gain, Value bias);

void add_microsoft_normalization_operators(OperatorTable& table);

}  // namespace azl::import
