// Divides a graph among providers.
#pragma once

#include <span>

#include "runtime/provider.h"

namespace azl {

// A part of the graph that another provider runs.
struct Call {
  static constexpr std::string_view kName = "call";
  static constexpr bool kNeverFolds = true;

  const PartProvider* provider = nullptr;
  std::shared_ptr<const Graph> lowered;
  Types results;

  Types infer(Graph& /*graph*/, ValueSpan /*inputs*/) const { return results; }
  std::string describe() const { return std::string(provider->name()); }
  bool operator==(const Call&) const = default;
};

// A value that may be on a device, on the host.
struct Fetch {
  static constexpr std::string_view kName = "fetch";

  Types infer(Graph& /*graph*/, ValueSpan inputs) const { return {inputs[0].type()}; }
  bool operator==(const Fetch&) const = default;
};

// Whether a node computes nothing that a provider could take: it is a constant, concerns sizes, or
// only directs other graphs.
bool is_bookkeeping(const Node& node);

// Whether a node of a lowered graph needs a kernel, which the executor's own operators do not.
bool runs_as_kernel(const Node& node);

// Gives each node to the first of `providers` that takes it, and replaces each group of them by a
// Call. What remains is the CPU's, as is every node that reveals a size. If a provider has a
// device, the graph's inputs may be there, and so may its outputs.
Graph partition(const Graph& graph, std::span<const PartProvider* const> providers,
                const CompileContext& context);

}  // namespace azl
