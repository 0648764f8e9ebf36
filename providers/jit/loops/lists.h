// PyTorch exports a loop that appends its results to a list with a sequence in its state, which
// native code cannot carry. This has the loop stack those results, and splits the stack afterwards.
#pragma once

#include "ir/graph.h"

namespace azl::jit {

Graph stack_lists(const Graph& graph);

}  // namespace azl::jit
