// The "info" tool: what a model file holds. Only the shapes need the model to be imported, and
// only the plan needs it to be compiled.

#include <algorithm>
#include <map>
#include <unordered_set>

#include "import/ordering.h"
#include "import/support.h"
#include "tools/plan.h"
#include "tools/shapes.h"

namespace azl::tools {
namespace {

// Counts operators and weights, those of subgraphs and functions too.
class Census {
 public:
  explicit Census(const onnx::Model& model) {
    add(model.graph);
    for (const onnx::Function& function : model.functions) add(function.nodes);
  }

  // The most frequent first.
  Json operators() const {
    std::vector<std::pair<std::string, int64_t>> counts(operators_.begin(), operators_.end());
    std::ranges::stable_sort(counts, [](auto& a, auto& b) { return a.second > b.second; });
    Json rows = Json::array();
    for (const auto& [name, count] : counts) rows.push_back({{"name", name}, {"count", count}});
    return rows;
  }

  Json weights() const {
    Json rows = Json::array();
    for (const auto& [dtype, total] : weights_) {
      rows.push_back({{"dtype", to_string(dtype)},
                      {"tensors", total.tensors},
                      {"elements", total.elements},
                      {"bytes", total.bytes}});
    }
    return rows;
  }

 private:
  struct Total {
    uint64_t tensors = 0;
    uint64_t elements = 0;
    uint64_t bytes = 0;
  };

  void add(const onnx::Graph& graph) {
    for (const onnx::Initializer& initializer : graph.initializers) add(initializer.tensor);
    add(graph.nodes);
  }

  void add(const std::vector<onnx::Node>& nodes) {
    for (const onnx::Node& node : nodes) {
      ++operators_[node.domain.empty() ? node.op_type : node.domain + "." + node.op_type];
      for (const onnx::Attribute& attribute : node.attributes) {
        if (attribute.graph) add(*attribute.graph);
        for (const Tensor& tensor : attribute.tensors) add(tensor);
      }
    }
  }

  void add(const Tensor& tensor) {
    Total& total = weights_[tensor.dtype()];
    total.tensors += 1;
    total.elements += tensor.count();
    total.bytes += tensor.byte_size();
  }

  std::map<std::string, int64_t> operators_;
  std::map<DType, Total> weights_;
};

void add_signature(const onnx::Model& model, Json& report) {
  const onnx::Graph& graph = model.graph;
  std::unordered_set<std::string_view> defaults;
  for (const onnx::Initializer& initializer : graph.initializers) defaults.insert(initializer.name);
  for (const char* key : {"inputs", "overridable_inputs", "outputs"}) report[key] = Json::array();
  for (const onnx::ValueInfo& input : graph.inputs) {
    const bool has_default = defaults.contains(input.name);
    // Before version 4 every initializer had to be listed as an input, and was still a constant.
    if (has_default && model.ir_version < 4) continue;
    report[has_default ? "overridable_inputs" : "inputs"].push_back(describe_declared(input));
  }
  for (const onnx::ValueInfo& output : graph.outputs) {
    report["outputs"].push_back(describe_declared(output));
  }
}

Json describe_header(const onnx::Model& model) {
  Json opsets = Json::object();
  for (const auto& [domain, version] : model.opsets) {
    opsets[domain.empty() ? "ai.onnx" : domain] = version;
  }
  Json metadata = Json::object();
  for (const auto& [key, value] : model.metadata) metadata[key] = value;
  return {{"graph_name", model.graph.name},
          {"producer_name", model.producer_name},
          {"producer_version", model.producer_version},
          {"ir_version", model.ir_version},
          {"opsets", opsets},
          {"metadata", metadata}};
}

Json describe_tensor(const std::string& name, const std::string& maker,
                     const InferredTypes& types) {
  Json description = {{"name", name}, {"op_type", maker}};
  const auto found = types.find(name);
  if (found == types.end()) return description;
  description["dtype"] = to_string(found->second.dtype);
  description["shape"] = Json::array();
  for (const Dim& size : found->second.shape) {
    description["shape"].push_back(size.is_static() ? Json(size.value()) : Json(to_string(size)));
  }
  return description;
}

// The inputs, the initializers, and then what each node makes, in an order in which they can run.
Json describe_shapes(onnx::Model model, const DimSizes& sizes) {
  onnx::Graph& graph = model.graph;
  fix_named_sizes(graph, {sizes.begin(), sizes.end()});
  const InferredTypes types = infer_types(model);
  Json rows = Json::array();
  for (const onnx::ValueInfo& input : required_inputs(graph)) {
    rows.push_back(describe_tensor(input.name, "input", types));
  }
  for (const onnx::Initializer& weight : graph.initializers) {
    rows.push_back(describe_tensor(weight.name, "initializer", types));
  }
  for (const onnx::Node* node :
       import::needed_nodes(graph.nodes, import::names_of(graph.outputs))) {
    for (const std::string& name : node->outputs) {
      if (!name.empty()) rows.push_back(describe_tensor(name, node->op_type, types));
    }
  }
  return rows;
}

}  // namespace

Json describe_model(const Json& request, Progress) {
  onnx::Model model = requested_model(request);
  SessionOptions options = requested_options(request);
  options.dim_overrides = requested_dims(request, model.graph.inputs);

  Json report = describe_header(model);
  add_signature(model, report);
  const Census census(model);
  report["operators"] = census.operators();
  report["weights"] = census.weights();
  report["unsupported"] = import::unsupported_operators(model);
  try {
    if (request.value("shapes", false))
      report["shapes"] = describe_shapes(model, options.dim_overrides);
    if (request.value("plan", false))
      describe_plan(Session(std::move(model), std::move(options)), report);
  } catch (const Error& error) {
    report["plan_error"] = error.what();
  }
  return report;
}

}  // namespace azl::tools
