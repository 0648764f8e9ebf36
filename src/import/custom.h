// Imports a node whose operator the host program supplies.
#pragma once

#include "import/scope.h"

namespace azl::import {

Values import_custom(const Scope& scope, const onnx::Node& node,
                     std::shared_ptr<const CustomOperator> function, Values inputs);

}  // namespace azl::import
