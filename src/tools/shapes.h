// The type and symbolic shape of each tensor of a model's main graph, as the importer infers them.
#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "formats/onnx_model.h"
#include "ir/type.h"

namespace azl::tools {

using InferredTypes = std::unordered_map<std::string, Type>;

// Reads no weights. A value is left out if it is no tensor, if only a run can tell its rank, or if
// it depends on an unsupported operator whose results the model does not describe. Sizes of one
// name are taken to be equal. Throws if the model cannot work on its inputs' shapes.
InferredTypes infer_types(const onnx::Model& model);

using NamedSizes = std::map<std::string, int64_t>;

// Wherever the graph or a subgraph states a shape. Afterwards each has its `value_info` set.
void fix_named_sizes(onnx::Graph& graph, const NamedSizes& sizes);

// The inputs that have no initializer.
std::vector<onnx::ValueInfo> required_inputs(const onnx::Graph& graph);

}  // namespace azl::tools
