// Decides, once and from lifetimes alone, which values share memory. How large each shared buffer
// is and where it lies is worked out in each run, so one plan serves every input shape.
#pragma once

namespace azl {

struct Schedule;

// Fills in each slot's home and buffer, and each step's releases.
void plan_memory(Schedule& schedule);

}  // namespace azl
