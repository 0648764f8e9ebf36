// The CPU provider, which runs whatever no other provider claims.
#pragma once

#include "runtime/provider.h"

namespace azl::cpu {

const Provider& provider();

// Folds constants with the CPU's kernels.
std::shared_ptr<const Evaluator> make_evaluator(Threads threads);

}  // namespace azl::cpu
