// The insides of a Graph, shared by the files that implement it.
#pragma once

#include <unordered_map>

#include "ir/applications.h"
#include "ir/graph.h"
#include "shape/analysis.h"

namespace azl {

struct Graph::State {
  GraphOptions options;
  std::shared_ptr<EqualSizes> equal_sizes = std::make_shared<EqualSizes>();

  std::vector<std::unique_ptr<Node>> owned;
  std::vector<const Node*> nodes;
  Values inputs;
  Values outputs;

  Origin origin;
  Shape fresh_dims;
  Applications applications;
  std::unordered_map<int, int> heirs;
};

}  // namespace azl
