// What all the nodes of one run share, those of subgraphs included.
#pragma once

#include <atomic>
#include <memory>
#include <string_view>
#include <vector>

#include "base/threads.h"
#include "tensor/tensor.h"

namespace azl {

class RunObserver;

struct RunOptions {
  // Set from any thread to stop the run.
  const std::atomic<bool>* cancelled = nullptr;

  // Asked on the caller's thread a few times a second during a long run; true stops it.
  bool (*should_stop)(void* user_data) = nullptr;
  void* user_data = nullptr;

  // Told of every kernel that runs.
  RunObserver* observer = nullptr;
};

// Only the thread that started the run may use it.
class RunContext {
 public:
  // `memory_limit` bounds the bytes of intermediate and output tensors; 0 means no bound.
  explicit RunContext(Threads threads, const RunOptions& options = {}, uint64_t memory_limit = 0);

  const Threads& threads() const { return threads_; }
  const RunOptions& options() const { return options_; }

  // Throws kCancelled if the run is to stop. The executor calls it between nodes.
  void poll();

  // Uninitialised elements, counted against the limit while they live.
  Tensor allocate(DType dtype, Ints dims);

  // Counts memory that is held elsewhere; a negative amount gives it back. Throws over the limit.
  void charge(int64_t bytes);

  // A copy of `text` that lives as long as the run.
  StringRef keep_string(std::string_view text);

 private:
  struct Budget;

  Threads threads_;
  RunOptions options_;
  std::shared_ptr<Budget> budget_;
  int64_t next_question_ = 0;
  std::vector<std::unique_ptr<Buffer>> string_blocks_;
  size_t string_block_used_ = 0;
};

}  // namespace azl
