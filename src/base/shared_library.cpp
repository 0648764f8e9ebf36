#include "base/shared_library.h"

#include <dlfcn.h>

#include "base/error.h"
#include "base/file.h"

namespace azl {
namespace {

std::string find_own_folder() {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(&find_own_folder), &info);
  return parent_folder(real_path(info.dli_fname != nullptr ? info.dli_fname : "."));
}

}  // namespace

SharedLibrary::SharedLibrary(std::string path)
    : path_(std::move(path)), handle_(dlopen(path_.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) fail(ErrorCode::kUnsupported, "{}", std::string_view(dlerror()));
}

void* SharedLibrary::find(const char* name) const {
  return dlsym(handle_, name);
}

void* SharedLibrary::require(const char* name) const {
  void* symbol = find(name);
  if (symbol == nullptr) fail(ErrorCode::kUnsupported, "{} has no function {}", path_, name);
  return symbol;
}

std::string sibling_library_path(const std::string& name) {
  static const std::string folder = find_own_folder();
  return join_path(folder, "lib" + name + ".so");
}

}  // namespace azl
