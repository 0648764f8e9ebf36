#include "tools/quantization/editor.h"

#include <algorithm>
#include <unordered_set>

#include "formats/onnx_reader.h"

namespace azl::tools {
namespace {

using NameSet = std::unordered_set<std::string>;

NameSet used_names(const onnx::Graph& main) {
  NameSet used;
  onnx::for_each_graph(main, [&](const onnx::Graph& graph) {
    for (const onnx::Node& node : graph.nodes) used.insert(node.inputs.begin(), node.inputs.end());
    for (const onnx::ValueInfo& output : graph.outputs) used.insert(output.name);
  });
  used.erase("");
  return used;
}

NameSet unused_names(const onnx::Graph& main) {
  const NameSet used = used_names(main);
  NameSet unused;
  onnx::for_each_graph(main, [&](const onnx::Graph& graph) {
    for (const onnx::Initializer& weight : graph.initializers) unused.insert(weight.name);
    for (const onnx::Node& node : graph.nodes)
      unused.insert(node.outputs.begin(), node.outputs.end());
  });
  std::erase_if(unused,
                [&](const std::string& name) { return name.empty() || used.contains(name); });
  return unused;
}

// Removes what gives only names that are not `wanted`, and says whether there was any.
bool remove_unwanted(onnx::Graph& graph, const NameSet& wanted) {
  NameSet removed;
  std::erase_if(graph.nodes, [&](const onnx::Node& node) {
    const auto is_wanted = [&](const std::string& name) { return wanted.contains(name); };
    if (node.outputs.empty() || std::ranges::any_of(node.outputs, is_wanted)) return false;
    removed.insert(node.outputs.begin(), node.outputs.end());
    return true;
  });
  std::erase_if(graph.initializers, [&](const onnx::Initializer& weight) {
    if (!wanted.contains(weight.name)) removed.insert(weight.name);
    return !wanted.contains(weight.name);
  });
  bool changed = !removed.empty();
  if (changed) {
    const auto is_removed = [&](const onnx::ValueInfo& info) {
      return removed.contains(info.name);
    };
    graph.value_info = onnx::value_info_of(graph);
    std::erase_if(*graph.value_info, is_removed);
    std::erase_if(graph.inputs, is_removed);
  }
  for (onnx::Node& node : graph.nodes) {
    onnx::edit_subgraphs(node,
                         [&](onnx::Graph& inner) { changed |= remove_unwanted(inner, wanted); });
  }
  return changed;
}

// What the author left unused stays.
void prune(onnx::Graph& graph, const NameSet& unused_before) {
  NameSet wanted;
  do {
    wanted = used_names(graph);
    wanted.insert(unused_before.begin(), unused_before.end());
  } while (remove_unwanted(graph, wanted));
}

void unlist_initializers(onnx::Graph& graph) {
  NameSet constants;
  for (const onnx::Initializer& weight : graph.initializers) constants.insert(weight.name);
  std::erase_if(graph.inputs, [&](const auto& input) { return constants.contains(input.name); });
  for (onnx::Node& node : graph.nodes) {
    onnx::edit_subgraphs(node, [](onnx::Graph& inner) { unlist_initializers(inner); });
  }
}

bool swaps_two_axes(const onnx::Node& transpose, const Tensor& tensor) {
  const onnx::Attribute* order = onnx::find_attribute(transpose, "perm");
  return tensor.rank() == 2 && (order == nullptr || order->ints == Ints{1, 0});
}

}  // namespace

struct GraphEditor::Shared {
  struct Made {
    Tensor source;  // Keeps its address from being used again.
    std::vector<std::string> names;
  };

  onnx::FreshNames names;
  std::vector<onnx::Initializer> constants;
  std::map<std::string, Made> parts;
};

void GraphEditor::edit(onnx::Model& model, Rule rule, Progress progress) {
  // Before version 4 every initializer had to be listed as an input, and was still a constant.
  if (model.ir_version < 4) {
    unlist_initializers(model.graph);
    model.ir_version = 4;
  }
  const NameSet unused_before = unused_names(model.graph);
  Shared shared{onnx::FreshNames(model.graph)};
  model.graph.nodes = GraphEditor(shared, nullptr, model.graph).edited_nodes(rule, progress);
  std::ranges::move(shared.constants, std::back_inserter(model.graph.initializers));
  prune(model.graph, unused_before);
}

GraphEditor::GraphEditor(Shared& shared, const GraphEditor* outer, const onnx::Graph& graph)
    : shared_(&shared), outer_(outer), graph_(&graph) {
  for (const auto& weight : graph.initializers) initializers_.emplace(weight.name, &weight.tensor);
  for (const onnx::ValueInfo& input : graph.inputs) makers_[input.name] = nullptr;
  for (const onnx::Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) makers_[name] = &node;
  }
}

std::vector<onnx::Node> GraphEditor::edited_nodes(Rule rule, Progress progress) {
  uint64_t done = 0;
  for (onnx::Node node : graph_->nodes) {
    onnx::edit_subgraphs(node, [&](onnx::Graph& inner) {
      const auto stand_still = [&](uint64_t, uint64_t) { progress(done, graph_->nodes.size()); };
      inner.nodes = GraphEditor(*shared_, this, inner).edited_nodes(rule, stand_still);
    });
    const bool has_result = !node.outputs.empty() && !node.outputs[0].empty();
    const bool is_replaced = (has_result || node.outputs.size() > 1) && rule(*this, node);
    if (!is_replaced) add(std::move(node));
    progress(++done, graph_->nodes.size());
  }
  return std::move(nodes_);
}

std::optional<Weight> GraphEditor::weight(const std::string& name) const {
  constexpr int kMostStepsBack = 8;
  return weight(name, kMostStepsBack);
}

std::optional<Weight> GraphEditor::weight(const std::string& name, int steps_back) const {
  if (const auto found = initializers_.find(name); found != initializers_.end()) {
    return Weight{name, *found->second};
  }
  const auto maker = makers_.find(name);
  if (maker == makers_.end())
    return outer_ != nullptr ? outer_->weight(name, steps_back) : std::nullopt;
  if (name.empty() || maker->second == nullptr || steps_back == 0) return std::nullopt;
  const onnx::Node& node = *maker->second;
  if (is_operator(node, "Constant")) {
    const onnx::Attribute* value = onnx::find_attribute(node, "value");
    if (value == nullptr || value->tensors.size() != 1) return std::nullopt;
    return Weight{name, value->tensors[0]};
  }
  if (is_operator(node, "Identity")) return weight(input_of(node, 0), steps_back - 1);
  if (!is_operator(node, "Transpose")) return std::nullopt;
  std::optional<Weight> source = weight(input_of(node, 0), steps_back - 1);
  if (!source || !swaps_two_axes(node, source->stored)) return std::nullopt;
  source->is_transposed = !source->is_transposed;
  return source;
}

std::string GraphEditor::add_constant(const std::string& wanted_name, Tensor tensor) {
  shared_->constants.push_back({fresh_name(wanted_name), std::move(tensor)});
  return shared_->constants.back().name;
}

std::vector<std::string> GraphEditor::add_parts(const Weight& weight, const std::string& form,
                                                FunctionRef<Parts()> make) {
  const Tensor& source = weight.stored;
  Shared::Made& made =
      shared_->parts[formatted("{} {} {} {}", source.data(), source, weight.is_transposed, form)];
  if (made.names.empty()) {
    made.source = source;
    for (const auto& [ending, tensor] : make()) {
      made.names.push_back(add_constant(weight.name + ending, tensor));
    }
    source.release_pages();
  }
  return made.names;
}

std::string GraphEditor::fresh_name(const std::string& wanted) {
  return shared_->names.take(wanted);
}

std::string GraphEditor::add(const std::string& op_type, std::vector<std::string> inputs,
                             const std::string& wanted_name,
                             std::vector<onnx::Attribute> attributes) {
  const std::string name = fresh_name(wanted_name);
  add({.name = name,
       .op_type = op_type,
       .inputs = std::move(inputs),
       .outputs = {name},
       .attributes = std::move(attributes)});
  return name;
}

std::string GraphEditor::add_cast(const std::string& input, DType to) {
  return add("Cast", {input}, formatted("{}_as_{}", input, to),
             {onnx::int_attribute("to", static_cast<int64_t>(to))});
}

void GraphEditor::stand_for(const onnx::Node& replaced) {
  nodes_.back().outputs[0] = replaced.outputs[0];
}

std::vector<std::string> GraphEditor::once(const std::string& key,
                                           FunctionRef<std::vector<std::string>()> make) {
  if (!made_.contains(key)) made_.emplace(key, make());
  return made_.at(key);
}

bool is_operator(const onnx::Node& node, std::string_view op_type) {
  return node.domain.empty() && node.op_type == op_type;
}

std::string input_of(const onnx::Node& node, size_t position) {
  return position < node.inputs.size() ? node.inputs[position] : "";
}

}  // namespace azl::tools
