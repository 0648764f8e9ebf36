// The symbols that sizes are made of.
#pragma once

#include <cstdint>

#include "base/function_ref.h"
#include "shape/dim.h"

namespace azl {

// A symbol may be visited more than once.
void for_each_symbol(const Dim& dim, FunctionRef<void(const Dim& symbol)> visit);

// Symbols are told apart by number. This is for a plugin, whose symbols must differ from those of
// the library and of other plugins.
void number_symbols_from(uint64_t first);

}  // namespace azl
