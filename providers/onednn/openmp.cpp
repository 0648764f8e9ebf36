#include "onednn/openmp.h"

#include <omp.h>

#include "base/thread_team.h"

namespace azl::onednn {
namespace {

// In a forked child, GNU OpenMP would wait for ever for the threads that it had in the parent.
void prepare_for_forks() {
  static const bool prepared = [] {
    before_every_fork([] { omp_pause_resource_all(omp_pause_soft); });
    return true;
  }();
  static_cast<void>(prepared);
}

}  // namespace

ThreadCount::ThreadCount(const Threads& threads) : previous_(omp_get_max_threads()) {
  prepare_for_forks();
  omp_set_num_threads(threads.count());
}

ThreadCount::~ThreadCount() {
  omp_set_num_threads(previous_);
}

void run_on_openmp(int threads, FunctionRef<void(int)> work) {
  prepare_for_forks();
#pragma omp parallel num_threads(threads)
  work(omp_get_thread_num());
}

}  // namespace azl::onednn
