#include "jit/loops/program.h"

#include <algorithm>

#include "ir/basic_ops.h"
#include "jit/loops/body.h"
#include "ops/movement.h"
#include "runtime/constant_operand.h"

namespace azl::jit {
namespace {

LoopProgram::Registers registers_of(const Shape& shape, DimProgram& sizes) {
  LoopProgram::Registers registers;
  for (const Dim& size : shape) registers.push_back(sizes.add(size));
  return registers;
}

LoopProgram::Array array_of(int slot, Value value, DimProgram& sizes) {
  const auto* known = value.from<DimTensor>();
  return {slot, value.dtype(), registers_of(value.shape(), sizes),
          registers_of(known != nullptr ? known->elements : Shape(), sizes)};
}

void add_sizes(const Graph& body, LoopProgram& program) {
  DimProgram& sizes = program.sizes;
  for (size_t input = 0; input < body.inputs().size(); ++input) {
    for (int axis = 0; axis < body.inputs()[input].rank(); ++axis) {
      const Dim& size = body.inputs()[input].dim(axis);
      if (!size.is_symbol() || sizes.find(size)) continue;
      program.symbols.push_back({input, axis, sizes.declare(size)});
    }
  }
  for (const Node* node : body.nodes()) {
    const auto* check = node->as<Check>();
    if (check == nullptr) continue;
    program.checks.push_back(
        {sizes.add(check->left), sizes.add(check->right), check->message, node->origin()});
  }
}

LoopProgram::BandSizes band_sizes(const LoopPlan& plan, const Bands& bands, DimProgram& sizes) {
  LoopProgram::BandSizes result = {sizes.declare(bands.first), sizes.declare(bands.skipped),
                                   sizes.add(bands.rows),      sizes.add(bands.work),
                                   sizes.add(bands.weights),   registers_of(bands.margins, sizes)};
  for (const auto& [slot, value] : plan.temporaries) {
    if (std::ranges::find(bands.private_slots, slot) == bands.private_slots.end()) continue;
    result.private_temporaries.push_back(array_of(slot, value, sizes));
  }
  return result;
}

}  // namespace

LoopProgram::LoopProgram(const Node& loop, const LoopPlan& plan, const CodeStore::Result& compiled,
                         const CompileContext& context)
    : code(compiled.code),
      is_counted(jit::is_counted(loop)),
      heeds_condition(plan.plan.loop->heeds_condition),
      frame(plan.plan.slot_count),
      input_slots(plan.input_slots),
      state_slots(plan.plan.loop->states) {
  add_sizes(*plan.body, *this);
  if (plan.bands) bands = band_sizes(plan, *plan.bands, sizes);
  frame_sizes = registers_of(compiled.sizes, sizes);
  for (const auto& [slot, value] : plan.constants) {
    constants.push_back(materialize(value, context, {.lasting = true, .aligned = true}));
    frame[slot] = to_slot(constants.back().view().data);
  }
  auto output = plan.body->outputs().begin() + 1;
  for (const Repetition::State& state : state_slots) {
    next_states.push_back(array_of(state.next, *output++, sizes));
  }
  for (const Repetition::Stack& stack : plan.plan.loop->stacks) {
    slices.push_back(array_of(stack.slot, *output++, sizes));
  }
  for (const auto& [slot, value] : plan.temporaries) {
    temporaries.push_back(array_of(slot, value, sizes));
  }
  for (const auto& [slot, value] : plan.picks) {
    const Dim& length = value.operand(0).dim(value.from<Gather>()->axis);
    picks.push_back({slot, sizes.add(length), value.node().origin()});
  }
  for (const LoopPlan::Product& product : plan.products) {
    products.emplace_back(product, sizes, context);
  }
  for (const PlanStep& step : plan.plan.loop->steps) {
    const auto* nest = std::get_if<Nest>(&step);
    if (nest != nullptr && nest->tiled_number) tiled_nests.emplace_back(*nest, sizes);
  }
}

}  // namespace azl::jit
