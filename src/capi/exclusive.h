// Turns the use of a handle from two threads at once, or from its own callback, into an error.
#pragma once

#include <atomic>
#include <string_view>

#include "base/error.h"

namespace azl::capi {

// Has a handle to itself until the end of the scope.
class Exclusive {
 public:
  Exclusive(std::atomic<bool>& in_use, std::string_view noun) : in_use_(in_use) {
    if (in_use_.exchange(true)) fail(ErrorCode::kInvalidArgument, "the {} is already in use", noun);
  }
  Exclusive(const Exclusive&) = delete;
  Exclusive& operator=(const Exclusive&) = delete;
  ~Exclusive() { in_use_ = false; }

 private:
  std::atomic<bool>& in_use_;
};

}  // namespace azl::capi
