// A parallel loop of many short rounds, each of which needs all the results of the one before.
#pragma once

#include <cstdint>

#include "base/threads.h"

namespace azl::cpu {

// Calls `body(round, task)` for every task of every round, and starts no round before the last has
// ended. A round costs a few transfers of a cache line, far less than a loop of its own would, and
// a task stays on one thread from round to round, unless that thread is late.
void in_lockstep(const Threads& threads, int64_t rounds, int64_t tasks,
                 FunctionRef<void(int64_t round, int64_t task)> body);

}  // namespace azl::cpu
