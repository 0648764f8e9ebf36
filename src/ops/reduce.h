// Reductions, and their relatives that find an index or keep every partial result.
#pragma once

#include "ir/graph.h"
#include "kernels/reduction.h"

namespace azl {

// The reduced axes stay, with size 1. An empty axis gives the reduction's identity.
struct Reduce {
  static constexpr std::string_view kName = "reduce";

  Reduction reduction;
  Ints axes;  // Sorted and not negative.

  Types infer(Graph& graph, ValueSpan inputs) const;
  Value simplify(Graph& graph, ValueSpan inputs) const;
  std::string describe() const;
  bool operator==(const Reduce&) const = default;
};

// The int64 index of the extreme element. The axis must not be empty, and stays, with size 1.
struct ArgReduce {
  static constexpr std::string_view kName = "arg_reduce";

  ArgSearch search;
  int axis;

  Types infer(Graph& graph, ValueSpan inputs) const;
  std::string describe() const;
  bool operator==(const ArgReduce&) const = default;
};

// The running result along an axis.
struct Accumulate {
  static constexpr std::string_view kName = "accumulate";

  Accumulation how;
  int axis;

  Types infer(Graph& graph, ValueSpan inputs) const;
  std::string describe() const;
  bool operator==(const Accumulate&) const = default;
};

// Axes may be negative. They stay, with size 1; `squeeze` removes them.
Value reduce(Reduction reduction, Value x, const Ints& axes);
Value arg_reduce(ArgSearch search, Value x, int64_t axis);
Value accumulate(Accumulation how, Value x, int64_t axis);

}  // namespace azl
