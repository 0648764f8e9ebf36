// The Gradient operator. It names part of the graph that holds it, which is imported a second time,
// on the operator's own inputs.
#include "import/onnx/gradient.h"

#include <algorithm>
#include <unordered_set>

#include "import/scope.h"
#include "ir/basic_ops.h"
#include "ops/control_flow.h"
#include "ops/gradient.h"

namespace azl::import {
namespace {

using NameSet = std::unordered_set<std::string_view>;

// A list of nodes, and the graph that has it unless it is a function's.
struct Holder {
  const std::vector<onnx::Node>* nodes = nullptr;
  const onnx::Graph* graph = nullptr;
};

// Searches `start` and its subgraphs for the node that has this very attribute.
Holder find_holder(const Holder& start, const onnx::Attribute* wanted) {
  for (const onnx::Node& node : *start.nodes) {
    for (const onnx::Attribute& attribute : node.attributes) {
      if (&attribute == wanted) return start;
      if (!attribute.graph) continue;
      const Holder found = find_holder({&attribute.graph->nodes, &*attribute.graph}, wanted);
      if (found.nodes != nullptr) return found;
    }
  }
  return {};
}

Holder holder_of(const NodeContext& node) {
  const Environment& environment = node.scope().environment();
  const onnx::Graph& main = environment.library->model().graph;
  const Holder outermost = environment.function != nullptr ? Holder{&environment.function->nodes}
                                                           : Holder{&main.nodes, &main};
  const Holder found = find_holder(outermost, node.find_attribute("y"));
  return found.nodes != nullptr ? found : outermost;
}

// The nodes between the given names and the result, in order. `needed` receives all that they read.
NodeList nodes_between(const Holder& holder, const NameSet& given, std::string_view result,
                       NameSet& needed) {
  NodeList nodes = needed_nodes(*holder.nodes, {result});
  needed.insert(result);
  const auto is_to_be_made = [&](const std::string& name) {
    return needed.contains(name) && !given.contains(name);
  };
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (std::ranges::none_of((*node)->outputs, is_to_be_made)) {
      *node = nullptr;
      continue;
    }
    for (const std::string_view name : dependencies(**node)) needed.insert(name);
  }
  std::erase(nodes, nullptr);
  return nodes;
}

// Deferred nodes have no gradient. So the whole operator waits for the sizes of its inputs, and
// then for the elements of one after another that might be axes or a condition.
void defer_if_that_helps(const NodeContext& node) {
  for (const Value input : node.inputs()) {
    for (const Dim& size : input.shape()) node.static_size(size);
  }
  for (size_t i = 0; i < node.input_count(); ++i) {
    const Value input = node.input(i);
    const bool is_small = input.type().count().value() <= kSmallConstant;
    if (is_small && !is_float(input.dtype())) node.constant_input(i);
  }
}

// All of them, since a Gradient does not list those that it uses. They are taken out of `missing`,
// but for those that are inputs too, whose values a run may give.
void define_initializers(const onnx::Graph& graph, Scope& scope, NameSet& missing) {
  const Names inputs = names_of(graph.inputs);
  const NameSet overridable(inputs.begin(), inputs.end());
  for (const onnx::Initializer& initializer : graph.initializers) {
    scope.define(initializer.name, constant(scope.graph(), initializer.tensor));
    if (!overridable.contains(initializer.name)) missing.erase(initializer.name);
  }
}

// The value of `result` when each of `names` has the value beside it.
Value import_again(const NodeContext& node, const Names& names, const Values& values,
                   std::string_view result) {
  const Holder holder = holder_of(node);
  NameSet outer;
  const NodeList nodes = nodes_between(holder, {names.begin(), names.end()}, result, outer);
  for (const onnx::Node* inner : nodes) {
    for (const std::string& name : inner->outputs) outer.erase(name);
  }
  for (const std::string_view name : names) outer.erase(name);

  Scope scope = node.scope().nested(node.graph());
  if (holder.graph != nullptr) define_initializers(*holder.graph, scope, outer);
  for (const std::string_view name : outer) scope.define(name, node.scope().lookup(name));
  std::unordered_map<std::string_view, Value> given;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!given.emplace(names[i], values[i]).second) fail("\"{}\" is listed twice", names[i]);
    scope.define(names[i], values[i]);
  }
  for (const onnx::Node* inner : nodes) {
    scope.import_nodes({inner}, names_of(inner->outputs));
    for (const std::string& name : inner->outputs) {
      if (given.contains(name)) scope.define(name, given.at(name));
    }
  }
  return scope.lookup(result);
}

}  // namespace

Values gradient(NodeContext& node) {
  std::vector<std::string> names = node.strings_attribute("xs");
  const size_t count = names.size();
  if (count == 0) fail("the attribute xs is missing or empty");
  for (std::string& name : node.strings_attribute("zs")) names.push_back(std::move(name));
  if (node.input_count() != names.size()) {
    fail("it has {} inputs, but xs and zs list {} names", node.input_count(), names.size());
  }
  Values values;
  Values sources;
  for (size_t i = 0; i < names.size(); ++i) {
    const bool is_source = i < count && node.wants_output(i);
    values.push_back(is_source ? variable(node.input(i)) : node.any_input(i));
    if (is_source) sources.push_back(values.back());
  }
  const Value y = import_again(node, names_of(names), values, node.string_attribute("y"));
  if (y.from<Deferred>() != nullptr) defer_if_that_helps(node);
  const Values found = gradients_of(y, sources);
  Values results(count);
  for (size_t i = 0, next = 0; i < count; ++i) {
    if (node.wants_output(i)) results[i] = found[next++];
  }
  return results;
}

}  // namespace azl::import
