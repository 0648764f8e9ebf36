// oneDNN's threads, which are OpenMP's.
#pragma once

#include "base/function_ref.h"
#include "base/threads.h"

namespace azl::onednn {

// Gives oneDNN this many threads on the calling thread, until the end of the scope.
class ThreadCount {
 public:
  explicit ThreadCount(const Threads& threads);
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;
  ~ThreadCount();

 private:
  int previous_;
};

// A Team (base/thread_team.h) of the same threads.
void run_on_openmp(int threads, FunctionRef<void(int seat)> work);

}  // namespace azl::onednn
