// The kernel of RecurrentStack.
#pragma once

#include "runtime/kernel.h"

namespace azl::cpu {

KernelPointer make_recurrent_stack(KernelSetup& setup);

}  // namespace azl::cpu
