// Rewrites a graph so that state which only grows, such as a decoder's keys, is not copied in each
// run.
#pragma once

#include <optional>
#include <span>

#include "ir/graph.h"

namespace azl {

// An output that becomes an input of the next run, and is that input with more along `axis`.
struct GrowingLink {
  size_t input;
  size_t output;
  int axis;
};

// The axis along which `output` extends `input`, if it does.
std::optional<int> growth_axis(Value input, Value output);

// For each link, in order, the new graph has one more input and one more output:
// - the extra input is a buffer that holds the linked input and has spare room along the axis; the
//   linked input itself gives only its shape;
// - the linked output is the next buffer, and the extra output, of shape [0, n], says that n
//   positions of it are in use.
Graph grow_in_place(const Graph& graph, std::span<const GrowingLink> links);

}  // namespace azl
