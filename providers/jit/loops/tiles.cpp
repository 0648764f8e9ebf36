#include "jit/loops/tiles.h"

#include <algorithm>

#include "cpu/regions/executor.h"

namespace azl::jit {
namespace {

cpu::RegionProgram program_of(const Nest& nest) {
  Region region{.shape = nest.shape, .instructions = nest.instructions};
  for (const Nest::Output& output : nest.outputs) region.outputs.push_back(output.value);
  std::vector<cpu::RegionInput> inputs;
  for (const Nest::Input& input : nest.inputs) {
    inputs.push_back({input.place.dtype, input.literal ? input.literal->data() : nullptr});
  }
  return cpu::lower_region(region, inputs);
}

}  // namespace

// The results of a nest with instructions are dense, unless they are reduced.
void offer_tiles(Repetition& loop) {
  const auto is_reduced = [](const Nest::Output& output) { return output.combine.has_value(); };
  int count = 0;
  for (PlanStep& step : loop.steps) {
    auto* nest = std::get_if<Nest>(&step);
    if (nest == nullptr || std::ranges::any_of(nest->outputs, is_reduced)) continue;
    if (!prefers_tiles(*nest).is(0)) nest->tiled_number = count++;
  }
}

TiledNest::TiledNest(const Nest& nest, DimProgram& sizes)
    : program_(program_of(nest)), input_count_(nest.inputs.size()) {
  for (const Dim& size : nest.shape) dims_.push_back(sizes.add(size));
  const auto add = [&](const Place& place) {
    operands_.push_back({place.dtype, place.slot, sizes.add(place.offset)});
    for (const Dim& stride : place.strides) operands_.back().strides.push_back(sizes.add(stride));
  };
  for (const Nest::Input& input : nest.inputs) add(input.place);
  for (const Nest::Output& output : nest.outputs) add(output.place);
}

void TiledNest::run(const Ints& frame, const Ints& registers, const Threads& threads) const {
  const size_t rank = dims_.size();
  Ints sizes(rank * (1 + operands_.size()));
  auto next = sizes.begin();
  const auto values_of = [&](const std::vector<int>& wanted) {
    const auto first = next;
    for (const int size : wanted) *next++ = registers[size];
    return IntSpan(first, next);
  };
  const IntSpan dims = values_of(dims_);
  std::vector<TensorView> views;
  views.reserve(operands_.size());
  for (const Operand& operand : operands_) {
    const int64_t offset = registers[operand.offset] * byte_size(operand.dtype);
    void* data = operand.slot < 0 ? nullptr : from_slot(frame[operand.slot] + offset);
    views.push_back({data, operand.dtype, product(dims), dims, values_of(operand.strides)});
  }
  const std::span<const TensorView> all = views;
  cpu::run_region(program_, all.first(input_count_), all.subspan(input_count_), threads);
}

}  // namespace azl::jit
