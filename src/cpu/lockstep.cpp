// The pool does not promise that the tasks of a loop run at once, so there can be no plain barrier.
// Instead each thread has a share of the tasks that anyone may claim: a thread waits only for
// shares that are being run, and runs those that nobody has begun.
#include "cpu/lockstep.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>

namespace azl::cpu {
namespace {

constexpr int kMostSeats = 16;

// How long a share's own thread has to claim it, and how long to spin before yielding the core.
// A spin is a cycle or two: a pause instruction would add as much as the wait itself.
constexpr int kPatientSpins = 2048;
constexpr int kBusySpins = 65536;

class Lockstep {
 public:
  Lockstep(int seats, int64_t tasks, FunctionRef<void(int64_t, int64_t)> body)
      : seats_(seats), tasks_(tasks), body_(body) {}

  void work(int seat, int64_t rounds) {
    std::array<bool, kMostSeats> is_absent{};
    for (int64_t round = 0; round < rounds && !failed_; ++round) {
      try_share(seat, round);
      for (int share = 0; share < seats_; ++share) {
        is_absent[share] = await(share, round, is_absent[share] ? 0 : kPatientSpins);
      }
    }
  }

 private:
  // Counts of rounds. Waiting threads read only `ended`, so a claim finds its line in the cache.
  struct Share {
    alignas(128) std::atomic<int64_t> begun = 0;
    alignas(128) std::atomic<int64_t> ended = 0;
  };

  bool try_share(int share, int64_t round) {
    int64_t expected = round;
    if (!shares_[share].begun.compare_exchange_strong(expected, round + 1)) return false;
    try {
      const int64_t end = tasks_ * (share + 1) / seats_;
      for (int64_t task = tasks_ * share / seats_; task < end; ++task) body_(round, task);
    } catch (...) {
      failed_ = true;
      throw;
    }
    shares_[share].ended.store(round + 1, std::memory_order_release);
    return true;
  }

  // Returns whether this thread had to run the share itself.
  bool await(int share, int64_t round, int patience) {
    for (int64_t spins = 0; shares_[share].ended.load(std::memory_order_acquire) <= round;
         ++spins) {
      if (failed_) return false;
      if (spins == patience && try_share(share, round)) return true;
      if (spins >= kBusySpins) std::this_thread::yield();
    }
    return false;
  }

  int seats_;
  int64_t tasks_;
  FunctionRef<void(int64_t, int64_t)> body_;
  std::atomic<bool> failed_ = false;
  std::array<Share, kMostSeats> shares_;
};

}  // namespace

void in_lockstep(const Threads& threads, int64_t rounds, int64_t tasks,
                 FunctionRef<void(int64_t, int64_t)> body) {
  const int seats = static_cast<int>(std::min<int64_t>({threads.count(), tasks, kMostSeats}));
  if (seats <= 1) {
    for (int64_t round = 0; round < rounds; ++round) {
      for (int64_t task = 0; task < tasks; ++task) body(round, task);
    }
    return;
  }
  Lockstep lockstep(seats, tasks, body);
  threads.for_each(seats, [&](int64_t seat) { lockstep.work(static_cast<int>(seat), rounds); });
}

}  // namespace azl::cpu
