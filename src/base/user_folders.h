// Where the system keeps things for the current user.
#pragma once

#include <string>

namespace azl {

// For files that can be made again. Empty if the user has none.
std::string user_cache_folder();

}  // namespace azl
