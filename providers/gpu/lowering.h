// Which nodes a device takes, and what it makes of a part of them.
#pragma once

#include "gpu/library.h"
#include "runtime/provider.h"

namespace azl::gpu {

struct Target {
  const Capabilities& device;
  const Library& library;
};

// A composite without a kernel is taken if all of its decomposition is.
Refusal refuse(const Node& node, const Target& target);

Graph lower(const Graph& part, const Target& target, bool optimize);

}  // namespace azl::gpu
