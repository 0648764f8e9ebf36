// Divides a graph among providers.
#pragma once

#include <span>

#include "runtime/provider.h"

namespace azl {

// A part of the graph that another provider has compiled.
struct Call {
  static constexpr std::string_view kName = "call";
  static constexpr bool kNeverFolds = true;

  std::string_view provider;
  ExecutablePointer executable;
  Types results;

  Types infer(Graph& /*graph*/, ValueSpan /*inputs*/) const { return results; }
  std::string describe() const { return std::string(provider); }
  bool operator==(const Call&) const = default;
};

// Gives each node to the first of `providers` that claims it, and replaces each group of them by a
// Call. What remains is the CPU's, as is every node with a size that depends on data.
Graph partition(const Graph& graph, std::span<const Provider* const> providers,
                const CompileContext& context);

}  // namespace azl
