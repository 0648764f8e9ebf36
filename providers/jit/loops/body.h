// Lowers a loop's body to the few operators that become steps of native code: regions, reductions
// of compute types, products for the packed kernels, concatenations, views and gathers of one
// slice.
#pragma once

#include "ir/graph.h"

namespace azl::jit {

// Operands: a dense float32 left, and a right that is one matrix, or is dense and has the left's
// leading axes. One constant matrix may be of 16-bit floats.
struct FloatProduct {
  static constexpr std::string_view kName = "jit_product";

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const FloatProduct&) const = default;
};

// Its operand, which is the same on every trip. It keeps such work out of the trips' regions.
struct Hoisted {
  static constexpr std::string_view kName = "jit_hoisted";

  Types infer(Graph& /*graph*/, ValueSpan inputs) const { return {inputs[0].type()}; }
  bool operator==(const Hoisted&) const = default;
};

// Whether nothing but the trip count ends the loop, once it has begun.
bool is_counted(const Node& loop);

// Throws kUnsupported, with the reason, for a loop that the CPU should run.
Graph lower_body(const Node& loop, bool optimize);

}  // namespace azl::jit
