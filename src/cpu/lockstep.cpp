// The pool does not promise that the tasks of a loop run at once, so there can be no plain barrier.
// Instead each thread has a share of the tasks, which it adopts for good when it comes. Until then
// anyone may claim that share, a round at a time: a thread waits only for shares that are being
// run.
#include "cpu/lockstep.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <limits>
#include <thread>

namespace azl::cpu {
namespace {

constexpr int kMostSeats = 16;

// How long a share's own thread has to claim it, and how long to spin before yielding the core.
// A spin is a cycle or two: a pause instruction would add as much as the wait itself.
constexpr int kPatientSpins = 2048;
constexpr int kBusySpins = 65536;

constexpr int64_t kAllRounds = std::numeric_limits<int64_t>::max();

class Lockstep {
 public:
  Lockstep(int seats, int64_t tasks, RoundBody prepare, RoundBody body)
      : seats_(seats), prepare_(prepare), body_(body) {
    for (int share = 0; share <= seats; ++share) first_tasks_[share] = tasks * share / seats;
  }

  void work(int seat, int64_t rounds) {
    try {
      run_rounds(seat, rounds);
    } catch (...) {
      failed_ = true;
      throw;
    }
  }

 private:
  // Counts of rounds. Waiting threads read only `ended`, so a claim finds its line in the cache.
  struct Share {
    alignas(128) std::atomic<int64_t> claimed = 0;
    alignas(128) std::atomic<int64_t> ended = 0;
  };

  using Absences = std::array<bool, kMostSeats>;

  void run_rounds(int seat, int64_t rounds) {
    Absences is_absent{};
    int64_t round = 0;
    for (; round < rounds && !claim(seat, round, kAllRounds); ++round) {
      if (!await_all(round, is_absent)) return;
    }
    if (round < rounds) for_tasks(seat, round, prepare_);
    for (; round < rounds; ++round) {
      finish(seat, round);
      if (round + 1 < rounds) for_tasks(seat, round + 1, prepare_);
      if (!await_all(round, is_absent)) return;
    }
  }

  bool claim(int share, int64_t round, int64_t until) {
    return shares_[share].claimed.compare_exchange_strong(round, until);
  }

  void for_tasks(int share, int64_t round, RoundBody call) const {
    for (int64_t task = first_tasks_[share]; task < first_tasks_[share + 1]; ++task) {
      call(round, task);
    }
  }

  void finish(int share, int64_t round) {
    for_tasks(share, round, body_);
    shares_[share].ended.store(round + 1, std::memory_order_release);
  }

  // False if a task has failed.
  bool await_all(int64_t round, Absences& is_absent) {
    for (int share = 0; share < seats_; ++share) {
      is_absent[share] = await(share, round, is_absent[share] ? 0 : kPatientSpins);
    }
    return !failed_;
  }

  // Returns whether this thread had to run the share itself.
  bool await(int share, int64_t round, int patience) {
    for (int64_t spins = 0; shares_[share].ended.load(std::memory_order_acquire) <= round;
         ++spins) {
      if (failed_) return false;
      if (spins == patience && claim(share, round, round + 1)) {
        for_tasks(share, round, prepare_);
        finish(share, round);
        return true;
      }
      if (spins >= kBusySpins) std::this_thread::yield();
    }
    return false;
  }

  int seats_;
  RoundBody prepare_;
  RoundBody body_;
  std::array<int64_t, kMostSeats + 1> first_tasks_{};
  std::atomic<bool> failed_ = false;
  std::array<Share, kMostSeats> shares_;
};

}  // namespace

void in_lockstep(const Threads& threads, int64_t rounds, int64_t tasks, RoundBody prepare,
                 RoundBody body) {
  const int seats = static_cast<int>(std::min<int64_t>({threads.count(), tasks, kMostSeats}));
  if (seats <= 1) {
    for (int64_t round = 0; round < rounds; ++round) {
      for (int64_t task = 0; task < tasks; ++task) prepare(round, task);
      for (int64_t task = 0; task < tasks; ++task) body(round, task);
    }
    return;
  }
  Lockstep lockstep(seats, tasks, prepare, body);
  threads.for_each(seats, [&](int64_t seat) { lockstep.work(static_cast<int>(seat), rounds); });
}

}  // namespace azl::cpu
