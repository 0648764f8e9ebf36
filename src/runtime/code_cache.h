// Compiled code, kept on disk between processes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace azl {

// A key must hold everything that the code depends on but this build: the source, the compiler's
// version, the target. It is stored whole and compared, so code is never taken for another key's.
// The cache is only an aid: a file that is missing, damaged or unwritable is a miss.
class CodeCache {
 public:
  // With an empty `folder`, nothing is kept.
  explicit CodeCache(std::string folder) : folder_(std::move(folder)) {}

  std::optional<std::string> find(std::string_view key) const;

  // Atomic. Returns whether the file was written.
  bool store(std::string_view key, std::string_view code) const;

 private:
  std::string path_for(std::string_view key) const;

  std::string folder_;
};

}  // namespace azl
