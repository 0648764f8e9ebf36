// Tells AddressSanitizer which parts of a block are in use, so that it sees a kernel overrun one
// tensor even where many share an allocation. In other builds it does nothing.
#pragma once

#include <cstddef>

#if defined(__SANITIZE_ADDRESS__)
#define AZL_ADDRESS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define AZL_ADDRESS_SANITIZER
#endif
#endif

#ifdef AZL_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace azl {

#ifdef AZL_ADDRESS_SANITIZER

// Bytes to leave after each part of a block.
constexpr size_t kRedZone = 64;

// Of the `capacity` bytes at `data`, only the first `size` may be touched from now on.
inline void poison_beyond(const void* data, size_t size, size_t capacity) {
  __asan_unpoison_memory_region(data, size);
  __asan_poison_memory_region(static_cast<const char*>(data) + size, capacity - size);
}

#else

constexpr size_t kRedZone = 0;

inline void poison_beyond(const void* /*data*/, size_t /*size*/, size_t /*capacity*/) {}

#endif

}  // namespace azl
