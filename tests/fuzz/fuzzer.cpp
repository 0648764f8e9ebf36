// libFuzzer's entry point, in a process where large allocations fail as on a small machine.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <new>

#include "exercise.h"

extern "C" const char* __asan_default_options() {
  return "allocator_may_return_null=1:max_allocation_size_mb=24:quarantine_size_mb=32:"
         "malloc_context_size=8:alloc_dealloc_mismatch=0";
}

extern "C" const char* __ubsan_default_options() {
  return "print_stacktrace=1";
}

// AddressSanitizer's own operator aborts where it should throw.
void* operator new(size_t size) {
  if (void* block = std::malloc(size)) return block;
  throw std::bad_alloc();
}

void* operator new[](size_t size) {
  return operator new(size);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    azl::fuzz::exercise({reinterpret_cast<const char*>(data), size});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "SUMMARY: %s\n", error.what());
    std::abort();
  }
  return 0;
}
