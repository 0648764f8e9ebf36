// BatchNormalization, by running statistics or by those of the batch.
#pragma once

#include "import/node_context.h"

namespace azl::import {

Values batch_normalization(NodeContext& node);

}  // namespace azl::import
