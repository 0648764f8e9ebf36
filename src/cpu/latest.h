// For kernels whose tables depend on the sizes of a run: keeps those of the latest.
#pragma once

#include <memory>
#include <mutex>

namespace azl::cpu {

// May be used from many threads at once.
template <class Key, class Table>
class Latest {
 public:
  // The table for `key`. `make()` gives it if it is not the one that is kept.
  template <class Make>
  std::shared_ptr<const Table> get(const Key& key, const Make& make) const {
    std::unique_lock lock(mutex_);
    if (table_ && key_ == key) return table_;
    lock.unlock();
    auto table = std::make_shared<const Table>(make());
    lock.lock();
    key_ = key;
    table_ = table;
    return table;
  }

 private:
  mutable std::mutex mutex_;
  mutable Key key_{};
  mutable std::shared_ptr<const Table> table_;
};

}  // namespace azl::cpu
