#include "import/operator_table.h"

namespace azl::import {

void add_matmul_operators(OperatorTable& /*table*/) {}

}  // namespace azl::import
