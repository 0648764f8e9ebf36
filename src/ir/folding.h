// The work that the builder does at load instead of adding a node.
#pragma once

#include "ir/graph.h"

namespace azl {

struct Folded {
  Values values;                         // The results, if the work is done.
  std::shared_ptr<const Recipe> recipe;  // Else how to do it later, if it is known at load.
};

Folded fold(Graph& graph, const OpRef& op, ValueSpan inputs, const Types& types);

}  // namespace azl
