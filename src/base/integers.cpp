#include "base/integers.h"

#include "base/error.h"

namespace azl {

void size_overflow() {
  fail("a size does not fit in 64 bits");
}

}  // namespace azl
