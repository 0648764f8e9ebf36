// What compiling a graph for the host decides: its steps, and where each value lives.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "ir/message.h"
#include "runtime/kernel.h"
#include "shape/dim_program.h"

namespace azl {

// A value, as the executor sees it. Sizes are registers of the schedule's DimProgram.
struct Slot {
  enum class Home : uint8_t {
    kConstant,
    kGiven,  // By the caller or by a kernel, with its shape.
    kArena,  // In a buffer of the frame's arena, which other values use at other times.
    kHeap,   // Allocated by its step: it is a result, or its size is not known at entry.
    kAlias,  // In the memory of `root`.
  };

  Home home = Home::kGiven;
  DType dtype = DType::kUndefined;
  int rank = 0;
  int extents = 0;  // Where its dims, then its strides, begin in a frame's list.
  bool late = false;

  std::vector<int> dims;
  std::vector<int> strides;  // Of a view; empty means dense.
  int offset = -1;           // Of a view.

  int root = -1;         // The slot that owns the memory: itself, unless this is an alias.
  int buffer = -1;       // In the arena.
  int result = -1;       // The output whose buffer it may use.
  int producer = -1;     // The step.
  int last_reader = -1;  // The last step that needs a root's memory.

  ConstantOperand constant;
};

// A symbol takes the size of one axis of an input or output.
struct Binding {
  size_t position;
  int axis;
  int symbol;
};

struct SizeCheck {
  int left;
  int right;
  Message message;
  Origin origin;
};

struct Step {
  enum class Kind : uint8_t { kKernel, kAlias, kReadDims, kCheck };

  Kind kind = Kind::kKernel;
  bool makes_outputs = false;
  KernelPointer kernel;
  std::vector<int> inputs;  // Slots; -1 is an omitted operand.
  std::vector<int> outputs;
  std::vector<int> parameters;  // Registers.
  std::vector<Binding> bindings;
  std::vector<int> releases;  // The slots whose memory is let go afterwards.
  size_t late_size = 0;       // How much of the late size program must have run.
  std::optional<SizeCheck> check;
  Origin origin;

  // Of a kernel, for observers. A tree ensemble is too large to keep, and has only its name here.
  std::string_view op_name;
  OpRef op;
  std::string_view provider;  // Empty for that of the whole schedule.
};

struct Schedule {
  DimProgram sizes;
  std::vector<Slot> slots;
  std::vector<Step> steps;
  int extent_count = 0;

  std::vector<int> inputs;
  std::vector<int> outputs;
  std::vector<Binding> input_bindings;
  std::vector<SizeCheck> guards;
  std::vector<SizeCheck> entry_checks;

  std::vector<int> entry_slots;  // Those whose shapes follow from the inputs' shapes.
  std::vector<int> held_slots;   // Those that hold a Datum during a run.
  int buffer_count = 0;
};

using KernelMaker = FunctionRef<KernelPointer(KernelSetup& setup)>;

// The graph must be lowered: views are explicit, and `make_kernel` serves every other node.
Schedule make_schedule(const Graph& graph, const CompileContext& context, KernelMaker make_kernel);

}  // namespace azl
