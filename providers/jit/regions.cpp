#include "jit/regions.h"

#include <algorithm>

#include "cpu/regions/kernel.h"
#include "ops/view.h"
#include "passes/rewrite.h"
#include "runtime/settings.h"

namespace azl::jit {
namespace {

// A tensor of at most this many elements lies in the first-level cache, however it is read.
constexpr int64_t kLargestUncopied = 1024;

bool is_transposed(Value value) {
  constexpr int64_t kFarStride = 4;
  const auto* view = value.from<View>();
  for (int axis = value.rank() - 1; view != nullptr && axis >= 0; --axis) {
    const Dim& stride = view->strides[axis];
    if (!value.dim(axis).is(1)) return std::max(stride.highest(), (-stride).highest()) > kFarStride;
  }
  return false;
}

CompiledRegion compiled_region(const Node& node, CodeStore::Result result) {
  const std::string details = node.op().describe();
  CompiledRegion compiled = {std::move(result.code), std::move(result.sizes), node.types(),
                             details.empty() ? std::string(node.op().name()) : details};
  compiled.prefers_tiles = prefers_tiles(std::get<Nest>(plan_region(node).steps.front()));
  if (!compiled.prefers_tiles.is(0)) compiled.tiled = region_of(node);
  return compiled;
}

class RegionKernel final : public Kernel {
 public:
  RegionKernel(const CompiledRegion& op, ValueSpan operands)
      : code_(op.code),
        size_count_(op.sizes.size()),
        tiled_(op.tiled ? cpu::make_region_kernel(*op.tiled, operands) : nullptr) {}

  // The code reads an element before it writes its results.
  bool may_overwrite(size_t operand) const override {
    return !tiled_ || tiled_->may_overwrite(operand);
  }

  void run(const KernelCall& call) const override {
    if (tiled_ && call.parameter(size_count_) != 0) return tiled_->run(call);
    const size_t slots = kFixedSlotCount + call.input_count() + call.output_count() + size_count_;
    const Scratch memory(slots * sizeof(int64_t));
    int64_t* slot = memory.as<int64_t>() + kFixedSlotCount;
    for (size_t i = 0; i < call.input_count(); ++i) *slot++ = to_slot(call.input(i).data);
    for (size_t i = 0; i < call.output_count(); ++i) *slot++ = to_slot(call.output(i).data);
    for (size_t i = 0; i < size_count_; ++i) *slot++ = call.parameter(i);
    Invocation(memory.as<int64_t>(), call.threads()).run(code_->entry());
  }

 private:
  std::shared_ptr<const Code> code_;
  size_t size_count_;
  KernelPointer tiled_;
};

}  // namespace

Shape CompiledRegion::parameters() const {
  Shape all = sizes;
  all.push_back(prefers_tiles);
  return all;
}

// The CPU's blocked copies are the better ones, so copies are compiled only if it may not step in.
bool is_offered_region(const Node& node, const CodeStore& store, const CompileContext& context) {
  const bool takes_copies = !context.settings->cpu_fallback || store.compiles_ahead_of_time();
  return !node.is_constant() && region_of(node) && (takes_copies || node.as<Copy>() == nullptr);
}

Plan plan_region(const Node& node) {
  const Region region = *region_of(node);
  const Values& inputs = node.inputs();
  Nest nest = nest_of(region, node, [&](Value input) {
    const auto position = std::ranges::find(inputs, input) - inputs.begin();
    return place_of(input, kFixedSlotCount + static_cast<int>(position));
  });
  int slot = kFixedSlotCount + static_cast<int>(inputs.size());
  for (size_t i = 0; i < region.outputs.size(); ++i) {
    nest.outputs.push_back({region.outputs[i], place_of(node.output(i), slot++)});
  }
  return {.slot_count = slot, .steps = {std::move(nest)}};
}

Graph compile_regions(const Graph& lowered, const CodeStore& store, const CompileContext& context) {
  const Graph graph = copy_transposed_operands(
      lowered, [](Value operand) { return operand.type().count().highest() > kLargestUncopied; });
  std::vector<const Node*> offered;
  std::vector<Plan> plans;
  for (const Node* node : graph.nodes()) {
    if (!is_offered_region(*node, store, context)) continue;
    offered.push_back(node);
    plans.push_back(plan_region(*node));
  }
  std::vector<CodeStore::Result> results(graph.nodes().size());
  context.threads.for_each(std::ssize(plans), [&](int64_t i) {
    results[offered[i]->id()] = store.find_or_compile(plans[i], context);
  });

  Rebuilder builder(graph);
  for (const Node* node : graph.nodes()) {
    if (!results[node->id()].code) {
      builder.copy(*node);
      continue;
    }
    builder.graph().set_origin(node->origin());
    const Values values = emit_all(compiled_region(*node, std::move(results[node->id()])),
                                   builder.mapped(node->inputs()));
    for (size_t i = 0; i < values.size(); ++i) builder.bind(node->output(i), values[i]);
  }
  return builder.finish();
}

KernelPointer make_region_kernel(const Node& node) {
  return std::make_unique<RegionKernel>(*node.as<CompiledRegion>(), node.inputs());
}

Graph copy_transposed_operands(const Graph& graph, FunctionRef<bool(Value)> is_worth_copying) {
  return rewrite(graph, [&](const Node& node) {
    if (node.as<Region>() == nullptr && !fits_in_region(node)) return Values();
    Values inputs = node.inputs();
    for (Value& input : inputs) {
      if (is_transposed(input) && is_worth_copying(input)) input = emit(Copy{}, {input});
    }
    return inputs == node.inputs() ? Values() : node.graph().copy(node, std::move(inputs));
  });
}

}  // namespace azl::jit
