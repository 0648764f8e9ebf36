// Which values of a loop's body change from trip to trip.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace azl::jit {

// The body's inputs are the trip number, the condition, the state and the captures.
constexpr size_t kFirstState = 2;

// Answers for one graph, which may still be growing.
class Variance {
 public:
  explicit Variance(size_t state_count) : changing_inputs_(kFirstState + state_count) {}

  bool varies(const Node& node);
  bool varies(Value value) { return varies(value.node()); }

 private:
  size_t changing_inputs_;
  size_t inputs_seen_ = 0;
  std::vector<bool> varies_;  // By node.
};

}  // namespace azl::jit
