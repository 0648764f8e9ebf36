// What a kernel does, in terms of the slots of its frame (see host.h): the input of the code
// generator. It holds no name from the model.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "jit/host.h"
#include "ops/region.h"

namespace azl::jit {

// Elements in memory. The offset and the strides count elements.
struct Place {
  DType dtype = DType::kUndefined;
  int slot = -1;  // Holds the address.
  Dim offset;
  Shape strides;
};

// Nested loops over a shape, which run a region's instructions once for each index. Every place has
// a stride for each axis.
struct Nest {
  struct Input {
    Place place;
    std::optional<Tensor> literal;  // Stands for the place's elements.
  };

  // With `combine`, it gathers the values along the axes whose stride is 0, which are never empty.
  // A nest has at most one such output.
  struct Output {
    int value;
    Place place;
    std::optional<ScalarFunction> combine;
  };

  Shape shape;
  std::vector<Input> inputs;
  std::vector<Region::Instruction> instructions;
  std::vector<Output> outputs;
  std::optional<int> tiled_number;  // For Host::run_tiles, in the runs where it `prefers_tiles`.
};

// Points a slot at one of `length` slices, `stride` elements apart, by an index that is in memory.
struct Pick {
  int slot;
  Place data;
  Dim length;
  Dim stride;
  Place index;
};

// A call of Host::multiply.
struct HostProduct {
  int number;
};

using PlanStep = std::variant<Nest, Pick, HostProduct>;

// The slots that the code of a loop has after the fixed ones.
enum LoopSlot : int {
  kTripSlot = kFixedSlotCount,
  kConditionSlot,  // A bool in its first byte.
  kLimitSlot,      // The code makes at least one trip, and returns before this one.
  kIsPreparedSlot,
  kBadIndexSlot,
  kLoopSlotCount,
};

struct Repetition {
  // A state is read at `current` and written at `next`. Two buffers take turns at being written.
  struct State {
    int current;
    int next;
    int spare;
  };

  // Where a trip writes its slice, which moves on by `bytes`.
  struct Stack {
    int slot;
    Dim bytes;
  };

  std::vector<PlanStep> steps;
  std::vector<State> states;
  std::vector<Stack> stacks;
  Place condition;
  bool heeds_condition = false;
};

struct Plan {
  int slot_count = kFixedSlotCount;  // The generator adds slots for sizes after these.
  std::vector<PlanStep> steps;       // Run once: in a loop, unless it is already prepared.
  std::optional<Repetition> loop;
};

// A value of a graph that has explicit views, given the slot that holds its first element's
// address.
Place place_of(Value value, int slot);

// `place` holds `value`, which is broadcast to `shape`.
Nest::Input nest_input(Value value, Place place, const Shape& shape);

// What a Region, an Elementwise, a Cast or a Copy does. Nothing for other nodes, and for elements
// that are not whole bytes. A copy has no instructions, and gives its input.
std::optional<Region> region_of(const Node& node);

// All but the outputs. `place` is not asked for the literals that are compiled into the code.
Nest nest_of(const Region& region, const Node& node, FunctionRef<Place(Value)> place);

// Drops the axes of size 1, and joins those that every place steps through evenly. Two at least
// remain.
Nest with_merged_axes(const Nest& nest);

// 1 where the nest computes on many rows so short that the CPU's tiles, which run across rows, are
// several times faster than generated code. Otherwise 0.
Dim prefers_tiles(const Nest& nest);

}  // namespace azl::jit
