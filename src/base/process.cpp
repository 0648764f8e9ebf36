#include "base/process.h"

#include <unistd.h>

namespace azl {

int64_t process_id() {
  return getpid();
}

}  // namespace azl
