// Parallel loops on the process's one thread pool.
#pragma once

#include <cstdint>

#include "base/function_ref.h"

namespace azl {

// Permission to use a number of threads, the caller's included. Loops may be started from many
// threads at once; each takes the workers that are idle. A loop inside a loop runs on its caller.
// An exception from a task stops the loop and is rethrown to the caller.
//
// Results must have the same bits for any count: split work so that the order in which each
// output is accumulated does not depend on `count()`.
class Threads {
 public:
  // 0 means every available core.
  explicit Threads(int count = 1);

  int count() const { return count_; }

  // Calls `body(task)` for each task in [0, tasks). Each thread starts with its own contiguous
  // share, so successive loops over the same data find it in that core's cache; then it steals.
  void for_each(int64_t tasks, FunctionRef<void(int64_t task)> body) const;

  // Covers [0, total) with calls of `body(begin, end)`. Every range begins at a multiple of
  // `grain`, which should be about 10 microseconds of work.
  void for_ranges(int64_t total, int64_t grain,
                  FunctionRef<void(int64_t begin, int64_t end)> body) const;

 private:
  int count_;

  // A plugin has its own copy of this class's code, and reaches the library's pool through here.
  void (*run_on_pool_)(int64_t tasks, int threads, FunctionRef<void(int64_t)> body);
};

}  // namespace azl
