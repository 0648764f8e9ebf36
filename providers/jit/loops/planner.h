// Gives each value of a loop's body a place, and each node a step: before the first trip if it
// does not change, and otherwise on every trip.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "jit/plan.h"

namespace azl::jit {

// How the trips may be made for only a band of the state's rows. See bands.h.
struct Bands {
  static constexpr int64_t kLeastWork = 512;  // For one band in one trip.

  // The rows before the band, and all those outside it. With both 0, the trips do everything.
  Dim first = Dim::symbol("first");
  Dim skipped = Dim::symbol("skipped");

  Dim rows;
  Dim work;       // Of one trip, in elements.
  Dim weights;    // How many of them one trip multiplies by.
  Shape margins;  // A run in which one of these is negative must not be cut into bands.
  std::vector<int> private_slots;  // The temporaries of which each band needs its own.
};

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
    Dim skipped_rows;   // Those of the left operand that lie outside the band.
  };

  std::shared_ptr<const Graph> body;
  Plan plan;
  std::vector<int> input_slots;
  std::vector<Binding> constants;
  std::vector<Binding> temporaries;
  std::vector<Binding> picks;  // With the Gather's result.
  std::vector<Product> products;
  std::optional<Bands> bands;
};

// Throws, with the reason, for a loop that the CPU should run.
LoopPlan plan_loop(const Node& loop, bool optimize);

}  // namespace azl::jit
