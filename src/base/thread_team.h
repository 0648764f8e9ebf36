// Running Azolla's parallel loops on another library's threads. Two pools that take turns in one
// run would each spin on the cores that the other needs.
#pragma once

#include "base/function_ref.h"

namespace azl {

// Calls `work` on up to `threads` threads at once, the caller's being seat 0, and waits for them.
// `work` does not throw.
using Team = void (*)(int threads, FunctionRef<void(int seat)> work);

// Until the end of the scope, the loops that this thread starts run on `team`.
class BorrowedTeam {
 public:
  explicit BorrowedTeam(Team team);
  BorrowedTeam(const BorrowedTeam&) = delete;
  BorrowedTeam& operator=(const BorrowedTeam&) = delete;
  ~BorrowedTeam();

 private:
  Team previous_;
};

// For a team that must end its threads first. It is called on the thread that forks.
void before_every_fork(void (*prepare)());

}  // namespace azl
