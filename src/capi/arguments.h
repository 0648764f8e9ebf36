// Between the arguments of a run in the C ABI and a session's.
#pragma once

#include <span>

#include "capi/handles.h"

namespace azl::capi {

RunOptions internal_options(const azl_run_options* options);

// Puts each value that is not null into the slot of its port.
void arrange(const Ports& ports, const char* const* names, std::span<const azl_value* const> values,
             std::span<Datum> slots);

// Fills the null entries of `outputs`: all of them, or on failure none.
void hand_over(const Ports& ports, const char* const* names, std::span<Datum> results,
               std::span<azl_value*> outputs);

}  // namespace azl::capi
