// Fills in what a model leaves undeclared about its outputs.
#pragma once

#include <vector>

#include "session/loaded_model.h"

namespace azl {

// Declared types, sizes and names stay. An axis that has neither a size nor a name gets its size if
// that is fixed, or the name of an input's axis if it always equals that.
std::vector<onnx::ValueInfo> infer_outputs(const LoadedModel& loaded);

}  // namespace azl
