// How passes are written. A pass never edits a graph: it builds the next one, so a node's other
// users (graph outputs and captures included) keep seeing what they saw.
#pragma once

#include "base/function_ref.h"
#include "ir/graph.h"

namespace azl {

// Returns values to stand for all the outputs of `node`, with the same types, or none to decline.
// `node` is already in the new graph, so its operands show the effect of earlier rewrites. Whatever
// the rule builds and does not use is dropped, and new nodes inherit the origins of those that they
// make unused. Rules do not see constant nodes, nor nodes that bind symbols.
using Rule = FunctionRef<Values(const Node& node)>;

// Offers each node to `rule` once, in order, in linear time.
Graph rewrite(const Graph& graph, Rule rule);

// For a rule on nodes with one output: a null value declines.
inline Values replace_with(Value value) {
  return value ? Values{value} : Values{};
}

// For passes that plan on the old graph first, and then build the new one themselves.
class Rebuilder {
 public:
  explicit Rebuilder(const Graph& old);

  Graph& graph() { return graph_; }

  // The new value for an old one, which must have been copied or bound. Null stays null.
  Value mapped(Value old) const;
  Values mapped(ValueSpan old) const;

  // Copies an old node, and makes its origin the current one.
  Values copy(const Node& old);

  void bind(Value old, Value replacement);

  Graph finish();

 private:
  const Graph* old_;
  Graph graph_;
  std::vector<Values> mapping_;
};

}  // namespace azl
