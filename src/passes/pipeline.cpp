#include "passes/pipeline.h"

#include <initializer_list>

#include "passes/rewrite.h"

namespace azl {
namespace {

const std::initializer_list<Pass> kPasses = {};

}  // namespace

Graph optimize(const Graph& graph) {
  Graph current = rewrite(graph, [](const Node&) { return Values(); });
  for (const Pass pass : kPasses) current = pass(current);
  return current;
}

}  // namespace azl
