// What the axes of a value stand for, such as "DATA_BATCH".
#pragma once

#include <string>
#include <vector>

#include "formats/onnx_model.h"

namespace azl::onnx {

// One for each axis that the file declares for a tensor; empty where it gives none.
std::vector<std::string> denotations(const ValueInfo& value);

}  // namespace azl::onnx
