// Holds a caller's inputs to what the model declares.
#pragma once

#include "formats/onnx_model.h"
#include "tensor/datum.h"

namespace azl {

// Throws kInvalidArgument, saying what was expected.
void check_input(const onnx::ValueInfo& declared, const Datum& given);

}  // namespace azl
