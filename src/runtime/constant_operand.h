// Turns a constant value of a lowered graph into memory.
#pragma once

#include "runtime/kernel.h"

namespace azl {

// Views and reshapes stay in place over the tensor that they look at. With `lasting`, that tensor
// is shared through the model's cache; with `aligned`, a misaligned literal is copied.
struct ConstantNeeds {
  bool lasting = false;
  bool aligned = false;
};

ConstantOperand materialize(Value value, const CompileContext& context, ConstantNeeds needs);

}  // namespace azl
