// Finding a vendor's shared library, which goes by one name for each version.
#pragma once

#include <initializer_list>
#include <string_view>

#include "base/shared_library.h"

namespace azl::gpu {

// The first that opens. Throws kUnsupported with the reason why the first of all does not.
SharedLibrary open_vendor_library(std::string_view what, std::initializer_list<const char*> names);

}  // namespace azl::gpu
