// Activation functions, a part of the elementwise family.
#pragma once

#include "import/operator_table.h"

namespace azl::import {

void add_activation_operators(OperatorTable& table);

}  // namespace azl::import
