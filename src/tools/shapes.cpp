#include "tools/shapes.h"

#include <algorithm>
#include <unordered_set>

#include "cpu/provider.h"
#include "formats/onnx_editing.h"
#include "formats/onnx_reader.h"
#include "import/model.h"
#include "import/ordering.h"
#include "import/support.h"

namespace azl::tools {
namespace {

// Tells which nodes Azolla can import.
class Support {
 public:
  explicit Support(const onnx::Model& model)
      : is_whole_(import::unsupported_operators(model).empty()) {
    probe_.opsets = model.opsets;
    if (!is_whole_) probe_.functions = model.functions;
  }

  bool has(const onnx::Node& node) {
    if (is_whole_) return true;
    probe_.graph.nodes = {node};
    probe_.graph.outputs.clear();
    for (const std::string& name : node.outputs) probe_.graph.outputs.push_back({name});
    return import::unsupported_operators(probe_).empty();
  }

 private:
  bool is_whole_;
  onnx::Model probe_;
};

// The stated type of a value, where that is a tensor of known rank.
std::unordered_map<std::string, onnx::ValueInfo> stated_tensors(const onnx::Graph& graph) {
  std::vector<onnx::ValueInfo> values = onnx::value_info_of(graph);
  values.insert(values.end(), graph.outputs.begin(), graph.outputs.end());
  std::unordered_map<std::string, onnx::ValueInfo> stated;
  for (const onnx::ValueInfo& value : values) {
    if (value.type.shape && value.type.dtype != DType::kUndefined) stated[value.name] = value;
  }
  return stated;
}

// The nodes that can be imported, with every value as an output. What an unsupported node gives
// becomes an input, if the model states its type.
onnx::Model fully_exposed(const onnx::Model& model) {
  const onnx::Graph& graph = model.graph;
  onnx::Model exposed = model;
  exposed.graph.nodes.clear();
  exposed.graph.inputs = required_inputs(graph);
  exposed.graph.outputs = exposed.graph.inputs;
  for (const auto& weight : graph.initializers) exposed.graph.outputs.push_back({weight.name});

  Support support(model);
  std::optional<std::unordered_map<std::string, onnx::ValueInfo>> stated;
  std::unordered_set<std::string_view> unknown;
  for (const onnx::Node* node :
       import::needed_nodes(graph.nodes, import::names_of(graph.outputs))) {
    const bool is_known =
        support.has(*node) &&
        std::ranges::none_of(import::dependencies(*node),
                             [&](std::string_view name) { return unknown.contains(name); });
    if (is_known) exposed.graph.nodes.push_back(*node);
    if (!is_known && !stated) stated = stated_tensors(graph);
    for (const std::string& name : node->outputs) {
      if (name.empty()) continue;
      if (!is_known && !stated->contains(name)) {
        unknown.insert(name);
        continue;
      }
      if (!is_known) exposed.graph.inputs.push_back(stated->at(name));
      exposed.graph.outputs.push_back({name});
    }
  }
  return exposed;
}

Graph usual_graph(const GraphSource& source) {
  try {
    return source.build({}, /*speculate=*/true);
  } catch (const Error&) {
    return source.build({}, /*speculate=*/false);
  }
}

void substitute(onnx::Type& type, const NamedSizes& sizes) {
  if (type.element) {
    const auto element = std::make_shared<onnx::Type>(*type.element);
    substitute(*element, sizes);
    type.element = element;
  }
  if (!type.shape) return;
  for (onnx::Dimension& axis : *type.shape) {
    const auto found = sizes.find(axis.name);
    if (!axis.size && found != sizes.end()) axis = {found->second};
  }
}

}  // namespace

void fix_named_sizes(onnx::Graph& graph, const NamedSizes& sizes) {
  graph.value_info = onnx::value_info_of(graph);
  for (auto* values : {&graph.inputs, &graph.outputs, &*graph.value_info}) {
    for (onnx::ValueInfo& value : *values) substitute(value.type, sizes);
  }
  for (onnx::Node& node : graph.nodes) {
    onnx::edit_subgraphs(node, [&](onnx::Graph& inner) { fix_named_sizes(inner, sizes); });
  }
}

InferredTypes infer_types(const onnx::Model& model) {
  const onnx::Model exposed = fully_exposed(model);
  const std::vector<onnx::ValueInfo>& inputs = exposed.graph.inputs;
  const auto environment = import::model_environment(exposed, cpu::make_evaluator(Threads(), 0));
  const auto source = import::import_model(exposed.graph, environment, inputs, inputs.size(),
                                           exposed.graph.outputs);
  const Graph graph = usual_graph(*source);
  InferredTypes types;
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    const Type& type = graph.outputs()[i].type();
    if (!type.is_opaque()) types.emplace(exposed.graph.outputs[i].name, type);
  }
  return types;
}

std::vector<onnx::ValueInfo> required_inputs(const onnx::Graph& graph) {
  std::unordered_set<std::string_view> initialized;
  for (const onnx::Initializer& weight : graph.initializers) initialized.insert(weight.name);
  std::vector<onnx::ValueInfo> inputs = graph.inputs;
  std::erase_if(inputs, [&](const auto& input) { return initialized.contains(input.name); });
  return inputs;
}

}  // namespace azl::tools
