#include "gpu/vendor_library.h"

#include "base/error.h"

namespace azl::gpu {

SharedLibrary open_vendor_library(std::string_view what, std::initializer_list<const char*> names) {
  std::string reason;
  for (const char* name : names) {
    try {
      return SharedLibrary(name);
    } catch (const Error& error) {
      if (reason.empty()) reason = error.what();
    }
  }
  fail(ErrorCode::kUnsupported, "{} is not installed ({})", what, reason);
}

}  // namespace azl::gpu
