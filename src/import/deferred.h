// Wraps ONNX nodes that cannot be imported yet as one Deferred node, which imports them in a run.
#pragma once

#include "import/scope.h"

namespace azl::import {

struct DeferredNode {
  const onnx::Node* node;
  Deferral need;
};

// The nodes are in order. Returns an opaque value for each of `outputs`.
Values defer(const Scope& scope, const std::vector<DeferredNode>& nodes, const Names& outputs);

}  // namespace azl::import
