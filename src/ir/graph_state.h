// The insides of a Graph, shared by the files that implement it.
#pragma once

#include <unordered_map>

#include "ir/graph.h"
#include "shape/analysis.h"

namespace azl {

struct Graph::State {
  // What adding an operator gave, whether that was a new node or a folded value.
  struct Application {
    OpRef op;
    Values inputs;
    Values results;
  };

  GraphOptions options;
  std::shared_ptr<EqualSizes> equal_sizes = std::make_shared<EqualSizes>();

  std::vector<std::unique_ptr<Node>> owned;
  std::vector<const Node*> nodes;
  Values inputs;
  Values outputs;

  Origin origin;
  Shape fresh_dims;
  std::unordered_multimap<uint64_t, Application> applications;
  std::unordered_map<int, int> heirs;

  const Values* find(uint64_t hash, const Op& op, const Values& operands) const;
};

}  // namespace azl
