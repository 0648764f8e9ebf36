// Reductions.
#pragma once

#include "ir/graph.h"

namespace azl {

enum class Reduction : uint8_t { kSum, kMean, kProduct, kMinimum, kMaximum };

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

// Axes may be negative. They stay, with size 1; `squeeze` removes them.
Value reduce(Reduction reduction, Value x, const Ints& axes);

}  // namespace azl
