// Gives each value of a loop's body a place, and each node a step: before the first trip if it
// does not change, and otherwise on every trip.
#pragma once

#include <memory>
#include <vector>

#include "jit/plan.h"

namespace azl::jit {

// The plan, and what must be put in its slots. The values and nodes are those of `body`.
struct LoopPlan {
  struct Binding {
    int slot;
    Value value;
  };

  // A FloatProduct or an IntegerMatMul. A constant right operand has no place, as it is packed.
  struct Product {
    const Node* node;
    std::vector<Place> operands;
    Place result;
    bool reuses_right;  // Whether many trips multiply by the same one.
  };

  std::shared_ptr<const Graph> body;
  Plan plan;
  std::vector<int> input_slots;
  std::vector<Binding> constants;
  std::vector<Binding> temporaries;
  std::vector<Binding> picks;  // With the Gather's result.
  std::vector<Product> products;
};

// Throws, with the reason, for a loop that the CPU should run.
LoopPlan plan_loop(const Node& loop, bool optimize);

}  // namespace azl::jit
