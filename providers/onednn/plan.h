// The primitives that run a part for one set of sizes.
#pragma once

#include <span>
#include <vector>

#include "onednn/weights.h"
#include "runtime/run_context.h"
#include "tensor/datum.h"

namespace azl::onednn {

// Memory is named by slot. The part's inputs have the first slots.
struct Plan {
  struct Argument {
    int role;
    int slot;
    Layout layout;
  };

  struct Step {
    dnnl::primitive primitive;
    std::vector<Argument> arguments;  // A slot that holds nothing yet is allocated.
    std::vector<int> releases;
  };

  struct Result {
    int slot;
    DType dtype;
    Ints dims;
  };

  std::vector<Step> steps;
  std::vector<Result> results;
  std::vector<std::shared_ptr<const Weights::Entry>> constants;  // By slot; null for the others.
  bool hides_non_finite = false;

  void run(std::span<const Datum> inputs, std::span<Datum> outputs, RunContext& run) const;
};

// Values stay in the layouts that their primitives chose, until they leave the part. Throws
// Declined.
Plan make_plan(const Graph& part, std::span<const Ints> input_sizes, Weights& weights);

}  // namespace azl::onednn
