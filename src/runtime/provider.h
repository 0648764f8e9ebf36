// A back end: something that can run parts of a graph. The CPU is one too.
#pragma once

#include <string_view>

#include "runtime/executable.h"

namespace azl {

class Provider {
 public:
  virtual ~Provider() = default;

  // As users write it: "CPUExecutionProvider".
  virtual std::string_view name() const = 0;

  // Whether it would run this node well.
  virtual bool claims(const Node& node) const = 0;

  // Rewrites a graph of claimed nodes into the provider's own operators and layouts.
  virtual Graph lower(const Graph& graph, const CompileContext& context) const = 0;

  // Packs the weights of a lowered graph and prepares its kernels.
  virtual ExecutablePointer compile(const Graph& lowered, const CompileContext& context) const = 0;
};

}  // namespace azl
