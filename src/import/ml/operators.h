// The groups of importers behind add_ml_operators.
#pragma once

#include "import/operator_table.h"

namespace azl::import {

void add_encoder_operators(OperatorTable& table);
void add_preprocessing_operators(OperatorTable& table);
void add_linear_operators(OperatorTable& table);
void add_tree_operators(OperatorTable& table);

}  // namespace azl::import
