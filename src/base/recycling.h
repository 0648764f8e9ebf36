// Memory for results, and for values whose size depends on data, which are allocated and freed in
// every run. The system allocator hands large blocks back to the kernel, and touching fresh pages
// costs more than most kernels that fill them.
#pragma once

#include <memory>

#include "base/memory.h"

namespace azl {

// A block that goes to a small process-wide store when freed, for the next request of about its
// size.
class RecycledBuffer final : public Storage {
 public:
  // The system allocator recycles anything smaller well enough.
  static constexpr int64_t kSmallest = 32 << 10;

  explicit RecycledBuffer(uint64_t size);
  ~RecycledBuffer() override;

  std::byte* data() const { return buffer_->data(); }

 private:
  std::unique_ptr<Buffer> buffer_;
};

}  // namespace azl
