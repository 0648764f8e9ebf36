// Imports a list of ONNX nodes into a graph: a main graph, a subgraph or the body of a function.
#pragma once

#include <memory>
#include <optional>
#include <unordered_map>

#include "import/library.h"
#include "import/ordering.h"
#include "ir/graph.h"

namespace azl::import {

// What nodes mean where they stand. It is kept for deferred nodes, and the model outlives it.
struct Environment {
  using Attributes = std::unordered_map<std::string_view, const onnx::Attribute*>;

  std::shared_ptr<const Library> library;
  std::shared_ptr<const Evaluator> evaluator;
  const onnx::Function* function = nullptr;      // The one being expanded,
  std::shared_ptr<const Attributes> attributes;  // and its caller's attributes.
  int depth = 0;                                 // Of functions and subgraphs.
  int deferrals = 0;                             // How many deferred nodes this lies inside.
};

// Thrown by NodeContext and caught by Scope: the node needs something that only a run can tell.
// Any deferral reveals the ranks of the node's inputs and which of their sizes are 0 or 1.
struct Deferral {
  std::optional<size_t> value_of_input;
  bool exact_shapes = false;
};

class TrainingMode;

// What the scopes that fill one graph, and those of its subgraphs, share.
struct ImportProgress {
  int64_t node_count = 0;

  // The graph whose opaque inputs are known not to be tensors.
  const Graph* resolved_graph = nullptr;

  // Null unless the graph is imported for a training step.
  TrainingMode* training = nullptr;
};

class Scope {
 public:
  Scope(Graph& graph, Environment environment, ImportProgress& progress);

  // An empty scope one level further in, which fills `graph`.
  Scope nested(Graph& graph) const;

  Graph& graph() const { return *graph_; }
  const Environment& environment() const { return environment_; }
  TrainingMode* training() const { return progress_->training; }

  void define(std::string_view name, Value value) { values_[name] = value; }
  Value lookup(std::string_view name) const;

  // Whether an opaque value may yet turn out to be a tensor.
  bool may_be_tensor(Value value) const;

  // Imports the nodes, which are in order, and returns the values of `outputs`.
  Values import_nodes(const NodeList& nodes, const Names& outputs);

  // The same for a graph whose inputs and captures are defined.
  Values import_graph(const onnx::Graph& graph, const Names& outputs);
  Values import_graph(const onnx::Graph& graph) {
    return import_graph(graph, names_of(graph.outputs));
  }

  // Null if the node lacks it, or it refers to one that the function's caller left out.
  const onnx::Attribute* find_attribute(const onnx::Node& node, std::string_view name) const;

 private:
  void import_node(const onnx::Node& node);
  Values call_function(const onnx::Node& node, const onnx::Function& function,
                       const Values& inputs);

  Graph* graph_;
  Environment environment_;
  ImportProgress* progress_;
  std::unordered_map<std::string_view, Value> values_;
};

// Imports a subgraph straight into the graph of the node that holds it.
Values inline_graph(const NodeContext& node, const onnx::Graph& graph, const Values& inputs);

}  // namespace azl::import
