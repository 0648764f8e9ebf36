// The statistics of group and instance normalisation, on channels-last images.
#pragma once

#include "ir/graph.h"

namespace azl {

// Of a float32 image [N, spatial..., C] whose channels divide into `groups`. Gives, for each
// channel, the mean and 1 / sqrt(variance + epsilon) of its group, each as [N, 1..., C].
struct GroupMoments {
  static constexpr std::string_view kName = "group_moments";

  int64_t groups;
  double epsilon;

  Types infer(Graph& graph, ValueSpan inputs) const;
  Values decompose(Graph& graph, ValueSpan inputs) const;
  std::string describe() const { return formatted("groups {}, epsilon {}", groups, epsilon); }
  bool operator==(const GroupMoments&) const = default;
};

}  // namespace azl
