#include "runtime/run_context.h"

#include <algorithm>
#include <chrono>

#include "base/recycling.h"

namespace azl {
namespace {

constexpr int64_t kNanosecondsBetweenQuestions = 100'000'000;
constexpr size_t kStringBlockSize = 16 << 10;

}  // namespace

// Shared with the tensors that it counts, since results outlive their run.
struct RunContext::Budget {
  int64_t limit = 0;
  std::atomic<int64_t> used = 0;
};

RunContext::RunContext(Threads threads, const RunOptions& options, uint64_t memory_limit)
    : threads_(threads), options_(options) {
  if (memory_limit == 0) return;
  budget_ = std::make_shared<Budget>();
  budget_->limit = static_cast<int64_t>(std::min<uint64_t>(memory_limit, INT64_MAX));
}

void RunContext::poll() {
  bool stop = options_.cancelled != nullptr && options_.cancelled->load(std::memory_order_relaxed);
  if (options_.should_stop != nullptr) {
    const auto now = std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch());
    if (now.count() >= next_question_) {
      stop = stop || (next_question_ != 0 && options_.should_stop(options_.user_data));
      next_question_ = now.count() + kNanosecondsBetweenQuestions;
    }
  }
  if (stop) fail(ErrorCode::kCancelled, "the run was cancelled");
}

Tensor RunContext::allocate(DType dtype, Ints dims) {
  const int64_t size = byte_size(dtype, element_count(dims));
  if (!budget_ && size >= RecycledBuffer::kSmallest && !is_sub_byte(dtype)) {
    const auto buffer = std::make_shared<RecycledBuffer>(size);
    return {dtype, std::move(dims), buffer->data(), buffer};
  }
  if (!budget_) return {dtype, std::move(dims)};

  struct Counted final : Storage {
    Counted(std::shared_ptr<Budget> budget, int64_t size) : budget(std::move(budget)), size(size) {}
    ~Counted() override { budget->used -= size; }
    std::shared_ptr<Budget> budget;
    int64_t size;
    Tensor tensor;
  };
  charge(size);
  const auto counted = std::make_shared<Counted>(budget_, size);
  counted->tensor = Tensor(dtype, dims);
  return {dtype, std::move(dims), counted->tensor.data(), counted};
}

void RunContext::charge(int64_t bytes) {
  if (!budget_) return;
  if (bytes > budget_->limit - budget_->used) {
    fail(ErrorCode::kOutOfMemory, "cannot allocate {} with {} in use: the memory limit is {}",
         byte_count_text(bytes), byte_count_text(budget_->used), byte_count_text(budget_->limit));
  }
  budget_->used += bytes;
}

StringRef RunContext::keep_string(std::string_view text) {
  if (string_blocks_.empty() || string_blocks_.back()->size() - string_block_used_ < text.size()) {
    const size_t size = std::max(text.size(), kStringBlockSize);
    charge(static_cast<int64_t>(size));
    string_blocks_.push_back(std::make_unique<Buffer>(size));
    string_block_used_ = 0;
  }
  char* copy = string_blocks_.back()->as<char>() + string_block_used_;
  std::copy(text.begin(), text.end(), copy);
  string_block_used_ += text.size();
  return {copy, text.size()};
}

}  // namespace azl
