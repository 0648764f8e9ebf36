// A depthwise convolution with a few outputs to each input would leave most lanes idle. This
// repeats each channel of its image instead, so that there is one input to each output.
#pragma once

#include "ir/graph.h"

namespace azl::cpu {

// Repeats each element along the last axis, at most kernels::kMostInterleavedWays times.
struct RepeatChannels {
  static constexpr std::string_view kName = "repeat_channels";

  int64_t times = 2;

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const RepeatChannels&) const = default;
};

Graph spread_multipliers(const Graph& graph);

}  // namespace azl::cpu
