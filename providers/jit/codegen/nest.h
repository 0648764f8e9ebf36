// Generates the loops of a nest.
#pragma once

#include "jit/codegen/writer.h"
#include "jit/plan.h"

namespace azl::jit {

// Adds a function for the nest to `source`, and has `caller` run it: on the thread pool, if there
// is enough work.
void write_nest(const Nest& nest, Source& source, Writer& caller);

// The address of a place's first element.
Term address_of(const Place& place, Writer& writer);

}  // namespace azl::jit
