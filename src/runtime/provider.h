// A back end: something that can run some of a graph's nodes. See docs/providers.md.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/thread_team.h"
#include "runtime/executable.h"
#include "runtime/kernel.h"

namespace azl {

class KernelProvider;
class PartProvider;

// Why a provider does not take something, in words for the user; nothing if it does.
using Refusal = std::optional<std::string>;

// One serves one session, and outlives what it compiles. It may be called from many threads.
class Provider {
 public:
  virtual ~Provider() = default;

  // As users write it: "CPUExecutionProvider".
  virtual std::string_view name() const = 0;

  // May rewrite the portable graph before any node is offered. It must later take every operator
  // of its own that it adds.
  virtual Graph prepare(Graph graph, const CompileContext& /*context*/) const { return graph; }

  // Constants, and the nodes that only concern sizes, are never offered.
  virtual Refusal refuse(const Node& node, const CompileContext& context) const = 0;

  // For a provider with threads of its own, on which the CPU's kernels then run as well.
  virtual Team team() const { return nullptr; }

  // It is one or the other.
  virtual const PartProvider* as_part_provider() const { return nullptr; }
  virtual const KernelProvider* as_kernel_provider() const { return nullptr; }
};

// Takes connected parts of the portable graph, and runs each in its own way.
//
// Every symbol of a part, late ones included, is a whole axis of one of its inputs (which may be an
// empty tensor that serves for nothing else), and its sizes have been checked outside.
class PartProvider : public Provider {
 public:
  const PartProvider* as_part_provider() const final { return this; }

  // With a device, a part's inputs are on the host or there, and its results may stay there.
  virtual const Device* device() const { return nullptr; }

  // For a part that would not repay its transfers. Not asked when the CPU may not step in.
  virtual Refusal refuse_part(const Graph& /*part*/, const CompileContext& /*context*/) const {
    return {};
  }

  // Rewrites a part into the provider's own operators and layouts.
  virtual Graph lower(const Graph& part, const CompileContext& context) const = 0;

  // Packs the weights of a lowered part and prepares its kernels.
  virtual ExecutablePointer compile(const Graph& lowered, const CompileContext& context) const = 0;
};

// Makes the kernels for the nodes that a KernelProvider has taken in one graph.
class KernelFactory {
 public:
  virtual ~KernelFactory() = default;

  // Null leaves the node to the CPU after all.
  virtual KernelPointer make(KernelSetup& setup) = 0;
};

// Takes single nodes of the graph that the CPU has lowered. Its kernels are steps of the CPU's
// program, with the same memory plan, and must take the strides that the CPU's kernel would.
class KernelProvider : public Provider {
 public:
  const KernelProvider* as_kernel_provider() const final { return this; }

  // May rewrite the lowered graph, as `prepare` may the portable one.
  virtual Graph finish(Graph lowered, const CompileContext& /*context*/) const { return lowered; }

  // It sees all the nodes before any kernel is made, so that it can compile them together.
  virtual std::unique_ptr<KernelFactory> plan_kernels(std::span<const Node* const> nodes,
                                                      const CompileContext& context) const = 0;
};

}  // namespace azl
