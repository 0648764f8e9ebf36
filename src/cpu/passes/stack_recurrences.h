// Joins small recurrent layers that feed one another, so that each can run on a thread of its own,
// a few steps behind the one below it. Alone, their steps are too short to share out well.
#pragma once

#include <vector>

#include "ir/graph.h"
#include "ops/recurrent.h"

namespace azl::cpu {

// Forward float32 layers with constant weights. The first operand is the input, [T, B, I]. Then
// each layer has those of a Recurrence, but with the weights of its input in the place of their
// product, and then the bias of that product. The outputs are those of each layer in turn.
struct RecurrentStack {
  static constexpr std::string_view kName = "recurrent_stack";

  static constexpr size_t kInputWeights = Recurrence::kGateInputs;
  static constexpr size_t kBias = Recurrence::kResetBias + 1;
  static constexpr size_t first_operand(size_t layer) { return 1 + layer * (kBias + 1); }

  std::vector<Recurrence> layers;

  Types infer(Graph& graph, ValueSpan inputs) const;
  std::string describe() const;
  bool operator==(const RecurrentStack&) const = default;
};

Graph stack_recurrences(const Graph& graph);

}  // namespace azl::cpu
