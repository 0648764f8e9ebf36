#include "import/ml/operators.h"

namespace azl::import {

void add_ml_operators(OperatorTable& table) {
  add_encoder_operators(table);
  add_preprocessing_operators(table);
  add_linear_operators(table);
  add_tree_operators(table);
}

}  // namespace azl::import
