// Imports a whole model.
#pragma once

#include <memory>
#include <vector>

#include "formats/onnx_model.h"
#include "ops/control_flow.h"

namespace azl::import {

// The source of the model's main graph, whose inputs are `inputs`; the first `required_count` have
// no initializer. The model and `inputs` must outlive it. Throws if an operator is unsupported.
std::shared_ptr<const GraphSource> import_model(const onnx::Model& model,
                                                const std::vector<onnx::ValueInfo>& inputs,
                                                size_t required_count,
                                                std::shared_ptr<const Evaluator> evaluator);

}  // namespace azl::import
