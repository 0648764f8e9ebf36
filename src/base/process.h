// Telling a forked child from its parent.
#pragma once

#include <cstdint>

namespace azl {

int64_t process_id();

}  // namespace azl
