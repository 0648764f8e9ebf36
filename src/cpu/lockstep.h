// A parallel loop of many short rounds, each of which needs all the results of the one before.
#pragma once

#include <cstdint>

#include "base/threads.h"

namespace azl::cpu {

using RoundBody = FunctionRef<void(int64_t round, int64_t task)>;

// Calls `prepare` and then `body` for every task of every round, and starts no body before those of
// the last round have ended. `prepare` waits only for its own task's, so it runs while the others'
// results travel. A round costs a few transfers of a cache line, far less than a loop of its own
// would, and a task stays on one thread from round to round, once that thread has come.
void in_lockstep(const Threads& threads, int64_t rounds, int64_t tasks, RoundBody prepare,
                 RoundBody body);

}  // namespace azl::cpu
