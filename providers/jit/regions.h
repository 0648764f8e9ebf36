// Elementwise work outside loops: each region becomes a node that holds its machine code.
#pragma once

#include "jit/code_store.h"
#include "runtime/kernel.h"

namespace azl::jit {

// It has the operands of the node that it stands for, with any strides.
struct CompiledRegion {
  static constexpr std::string_view kName = "jit_region";

  std::shared_ptr<const Code> code;
  Shape sizes;  // What the code expects in its frame, after the operands and the results.
  Types results;
  std::string description;

  // What it does, if its rows may turn out too short for the code; and whether they do.
  std::optional<Region> tiled;
  Dim prefers_tiles;

  Types infer(Graph& /*graph*/, ValueSpan /*inputs*/) const { return results; }
  Shape parameters() const;
  std::string describe() const { return description; }
  bool operator==(const CompiledRegion&) const = default;
};

// Compiles the regions of a lowered graph, on all threads. One that gets no code stays as it is.
Graph compile_regions(const Graph& lowered, const CodeStore& store, const CompileContext& context);

// Whether `compile_regions` tries the node, and what it then plans.
bool is_offered_region(const Node& node, const CodeStore& store, const CompileContext& context);
Plan plan_region(const Node& node);

KernelPointer make_region_kernel(const Node& node);

// Neighbours along a transposed operand's rows lie in different cache lines. This puts a Copy in
// front of each that `is_worth_copying`.
Graph copy_transposed_operands(const Graph& graph, FunctionRef<bool(Value)> is_worth_copying);

}  // namespace azl::jit
