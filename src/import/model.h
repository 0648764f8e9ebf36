// Imports a whole model.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "formats/onnx_model.h"
#include "import/scope.h"
#include "import/signature.h"
#include "ops/control_flow.h"

namespace azl::import {

// What the nodes of the model's main graph mean. Throws if an operator is unsupported.
Environment model_environment(const onnx::Model& model, std::shared_ptr<const Evaluator> evaluator,
                              CustomOperators custom = {});

// Inputs as they are declared. Axes of one name are expected to be equal.
std::vector<Parameter> declared_parameters(std::span<const onnx::ValueInfo> inputs);

// The source of a graph that computes the values that `outputs` name, from `inputs`, of which the
// first `required_count` have no initializer. All three must outlive it.
std::shared_ptr<const GraphSource> import_model(const onnx::Graph& graph, Environment environment,
                                                const std::vector<onnx::ValueInfo>& inputs,
                                                size_t required_count,
                                                const std::vector<onnx::ValueInfo>& outputs);

}  // namespace azl::import
