#include "import/operator_table.h"

namespace azl::import {

void add_sequence_operators(OperatorTable& /*table*/) {}

}  // namespace azl::import
