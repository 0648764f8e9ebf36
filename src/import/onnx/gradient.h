// The importer of ONNX's Gradient operator.
#pragma once

#include "import/node_context.h"

namespace azl::import {

Values gradient(NodeContext& node);

}  // namespace azl::import
