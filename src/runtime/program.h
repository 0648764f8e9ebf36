// The executable that runs a schedule of kernels on the host.
#pragma once

#include "runtime/executable.h"
#include "runtime/schedule.h"

namespace azl {

ExecutablePointer make_program(Schedule schedule);

}  // namespace azl
