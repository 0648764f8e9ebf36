// Brings an old model up to opset 13, which has all the operators that quantisation adds.
#pragma once

#include "formats/onnx_model.h"

namespace azl::tools {

// Does nothing to a model whose opset is at least `needed`. Throws if it cannot keep the meaning.
void require_opset(onnx::Model& model, int64_t needed);

}  // namespace azl::tools
