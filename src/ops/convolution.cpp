#include "ops/convolution.h"

namespace azl {
namespace {

void check_operands(Graph& graph, const Window& window, int64_t groups, Value x, Value weights) {
  if (x.dtype() != weights.dtype() || !is_numeric(x.dtype()) || x.rank() != window.rank() + 2 ||
      weights.rank() != x.rank()) {
    fail("cannot convolve the channels-last image {} with the weights {}", x, weights);
  }
  if (groups < 1) fail("the number of groups must be at least 1, not {}", groups);
  graph.require_equal(floor_mod(weights.dim(0), groups), 0,
                      "the weights {} cannot be divided into {} groups", weights, groups);
  for (int i = 0; i < window.rank(); ++i) {
    graph.require_equal(weights.dim(i + 2), window.axes[i].size,
                        "the weights {} do not match the window {}", weights, window);
  }
}

Type result_type(Value x, Shape sizes, const Dim& channels) {
  sizes.insert(sizes.begin(), x.dim(0));
  sizes.push_back(channels);
  return {x.dtype(), std::move(sizes)};
}

std::string attribute_text(const Window& window, int64_t groups) {
  return groups == 1 ? to_string(window) : formatted("{} groups {}", window, groups);
}

}  // namespace

Types Conv::infer(Graph& graph, ValueSpan inputs) const {
  const Value x = inputs[0];
  const Value weights = inputs[1];
  check_operands(graph, window, groups, x, weights);
  const Dim channels = weights.dim(1) * groups;
  graph.require_equal(x.dim(-1), channels,
                      "the input has {} channels, but the weights {} with group {} need {}",
                      x.dim(-1), weights, groups, channels);
  return {
      result_type(x, window.output_sizes(graph, spatial_sizes_channels_last(x)), weights.dim(0))};
}

std::string Conv::describe() const {
  return attribute_text(window, groups);
}

Types ConvTranspose::infer(Graph& graph, ValueSpan inputs) const {
  const Value x = inputs[0];
  const Value weights = inputs[1];
  check_operands(graph, window, groups, x, weights);
  graph.require_equal(x.dim(-1), weights.dim(0),
                      "the input has {} channels, but the weights {} need {}", x.dim(-1), weights,
                      weights.dim(0));
  const Shape sizes = window.transposed_sizes(graph, spatial_sizes_channels_last(x));
  return {result_type(x, sizes, weights.dim(1) * groups)};
}

std::string ConvTranspose::describe() const {
  return attribute_text(window, groups);
}

}  // namespace azl
