// Rewrites an ONNX model node by node, in its subgraphs too, and drops what that leaves unused.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/onnx_editing.h"

namespace azl::tools {

// A constant: an initializer or a Constant node, perhaps behind Identity or a matrix's Transpose.
struct Weight {
  std::string name;
  Tensor stored;  // Perhaps misaligned.
  bool is_transposed = false;
};

// Tensors made from a weight, each with the ending that its name gets.
using Parts = std::vector<std::pair<std::string, Tensor>>;

// Builds the new list of one graph's nodes.
class GraphEditor {
 public:
  // Adds what stands for a node, or returns false to keep it.
  using Rule = FunctionRef<bool(GraphEditor& graph, const onnx::Node& node)>;

  // Is told of each node of the main graph.
  using Progress = FunctionRef<void(uint64_t done, uint64_t total)>;

  static void edit(onnx::Model& model, Rule rule, Progress progress);

  bool is_main_graph() const { return outer_ == nullptr; }

  std::optional<Weight> weight(const std::string& name) const;

  // Constants go in the main graph, and are made once for each weight and `form`. Returns names.
  std::string add_constant(const std::string& wanted_name, Tensor tensor);
  std::vector<std::string> add_parts(const Weight& weight, const std::string& form,
                                     FunctionRef<Parts()> make);

  std::string fresh_name(const std::string& wanted);

  // Adds a node with one output, which gets a fresh name, and returns that.
  std::string add(const std::string& op_type, std::vector<std::string> inputs,
                  const std::string& wanted_name, std::vector<onnx::Attribute> attributes = {});
  void add(onnx::Node node) { nodes_.push_back(std::move(node)); }
  std::string add_cast(const std::string& input, DType to);

  // Gives the last node the first output of `replaced`.
  void stand_for(const onnx::Node& replaced);

  // What `make` returned the first time that this graph was asked for `key`.
  std::vector<std::string> once(const std::string& key,
                                FunctionRef<std::vector<std::string>()> make);

 private:
  struct Shared;

  GraphEditor(Shared& shared, const GraphEditor* outer, const onnx::Graph& graph);
  std::vector<onnx::Node> edited_nodes(Rule rule, Progress progress);
  std::optional<Weight> weight(const std::string& name, int steps_back) const;

  Shared* shared_;
  const GraphEditor* outer_;
  const onnx::Graph* graph_;
  std::unordered_map<std::string_view, const Tensor*> initializers_;
  std::unordered_map<std::string_view, const onnx::Node*> makers_;  // Null for an input.
  std::map<std::string, std::vector<std::string>> made_;
  std::vector<onnx::Node> nodes_;
};

// Of the default domain.
bool is_operator(const onnx::Node& node, std::string_view op_type);

// Empty if it is omitted.
std::string input_of(const onnx::Node& node, size_t position);

}  // namespace azl::tools
