// The constants of one part, in the layouts that its primitives want.
#pragma once

#include <memory>
#include <unordered_map>

#include "base/threads.h"
#include "onednn/layer.h"

namespace azl::onednn {

// Plans for different sizes share a reordered constant, which lasts while one of them does.
class Weights {
 public:
  struct Entry {
    Layout source;
    Layout layout;
    Tensor bytes;
    bool is_finite;
  };

  std::shared_ptr<const Entry> find(const Use& use);

 private:
  std::unordered_multimap<Value, std::weak_ptr<const Entry>, ValueHash> entries_;
};

// True for a tensor that does not hold floats. It may be false where a sum of them overflows.
bool is_finite(const Tensor& tensor, const Threads& threads);

}  // namespace azl::onednn
