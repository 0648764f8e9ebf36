// Runs a part of a graph with oneDNN, whose primitives each serve one set of sizes.
#pragma once

#include "runtime/executable.h"

namespace azl::onednn {

// The CPU provider takes the runs that oneDNN would get wrong or do slowly: those with empty
// tensors, with sizes that only reference code serves, or with a NaN that a post-op would lose.
ExecutablePointer compile_part(const Graph& part, const CompileContext& context);

}  // namespace azl::onednn
