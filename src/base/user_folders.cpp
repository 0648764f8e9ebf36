#include "base/user_folders.h"

#include <cstdlib>

#include "base/file.h"

namespace azl {

// As the XDG Base Directory Specification has it.
std::string user_cache_folder() {
  const char* chosen = std::getenv("XDG_CACHE_HOME");
  if (chosen != nullptr && is_absolute_path(chosen)) return chosen;
  const char* home = std::getenv("HOME");
  return home != nullptr && is_absolute_path(home) ? join_path(home, ".cache") : "";
}

}  // namespace azl
