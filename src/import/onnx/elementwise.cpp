#include "import/operator_table.h"

namespace azl::import {

void add_elementwise_operators(OperatorTable& /*table*/) {}

}  // namespace azl::import
