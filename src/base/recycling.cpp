#include "base/recycling.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <vector>

#include "base/system.h"

namespace azl {
namespace {

constexpr size_t kMostIdleBytes = size_t{64} << 20;
constexpr size_t kMostIdleBlocks = 256;

// Rounds up by at most an eighth, so that a result that grows a little in each run finds a block.
uint64_t size_class(uint64_t size) {
  const uint64_t step = std::max<uint64_t>(std::bit_floor(size) / 8, 1);
  return size <= kMostIdleBytes ? (size + step - 1) / step * step : size;
}

class Store {
 public:
  static Store& instance() {
    // Never destroyed: results may be freed after the program's static objects.
    static Store* const store = [] {
      os::around_fork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                      [] { instance().mutex_.unlock(); });
      return new Store;
    }();
    return *store;
  }

  std::unique_ptr<Buffer> take(uint64_t size) {
    std::unique_lock lock(mutex_);
    if (const auto found = best_fit(size); found != idle_.end()) return remove(found);
    retire_smaller(size);
    lock.unlock();
    return std::make_unique<Buffer>(size);
  }

  void give_back(std::unique_ptr<Buffer> buffer) {
    if (buffer->size() > kMostIdleBytes) return;
    const std::lock_guard lock(mutex_);
    idle_bytes_ += buffer->size();
    while (idle_bytes_ > kMostIdleBytes || idle_.size() == kMostIdleBlocks) remove(idle_.begin());
    idle_.push_back(std::move(buffer));
  }

 private:
  using Blocks = std::vector<std::unique_ptr<Buffer>>;

  Store() { idle_.reserve(kMostIdleBlocks); }

  // The newest of the smallest blocks that hold `size` and waste at most as much.
  Blocks::iterator best_fit(uint64_t size) {
    auto best = idle_.end();
    uint64_t limit = 2 * size;
    for (auto block = idle_.begin(); block != idle_.end(); ++block) {
      if ((*block)->size() < size || (*block)->size() > limit) continue;
      best = block;
      limit = (*block)->size();
    }
    return best;
  }

  // Frees old blocks of `size` in all, so that outgrown sizes do not pile up. Larger blocks stay,
  // or the sizes of one run would evict each other in every run.
  void retire_smaller(uint64_t size) {
    uint64_t freed = 0;
    for (size_t index = 0; freed < size && index < idle_.size();) {
      if (idle_[index]->size() < size) {
        freed += remove(idle_.begin() + index)->size();
      } else {
        ++index;
      }
    }
  }

  std::unique_ptr<Buffer> remove(Blocks::iterator block) {
    std::unique_ptr<Buffer> buffer = std::move(*block);
    idle_.erase(block);
    idle_bytes_ -= buffer->size();
    return buffer;
  }

  std::mutex mutex_;
  Blocks idle_;  // The oldest first.
  size_t idle_bytes_ = 0;
};

}  // namespace

RecycledBuffer::RecycledBuffer(uint64_t size) : buffer_(Store::instance().take(size_class(size))) {}

RecycledBuffer::~RecycledBuffer() {
  Store::instance().give_back(std::move(buffer_));
}

}  // namespace azl
