// Memory that holds machine code made at run time.
#pragma once

#include <cstddef>
#include <string_view>

namespace azl {

// A copy of some bytes that begins on a page, and can be executed but not written.
class ExecutableMemory {
 public:
  // Throws kUnsupported where the system forbids it.
  explicit ExecutableMemory(std::string_view bytes);
  ExecutableMemory(const ExecutableMemory&) = delete;
  ExecutableMemory& operator=(const ExecutableMemory&) = delete;
  ~ExecutableMemory();

  char* data() const { return data_; }

 private:
  char* data_;
  size_t size_;
};

}  // namespace azl
