// Runs a compiled loop: checks the body's sizes, provides its memory, and calls its code.
#pragma once

#include "jit/code_store.h"
#include "jit/loops/planner.h"
#include "runtime/kernel.h"

namespace azl::jit {

KernelPointer make_loop_kernel(KernelSetup& setup, const LoopPlan& plan,
                               const CodeStore::Result& code);

}  // namespace azl::jit
