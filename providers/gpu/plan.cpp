#include "gpu/plan.h"

#include <unordered_map>

#include "gpu/generator/generator.h"
#include "gpu/kernel_set.h"
#include "ir/basic_ops.h"
#include "ops/movement.h"
#include "ops/view.h"
#include "runtime/memory_plan.h"
#include "runtime/partition.h"

namespace azl::gpu {
namespace {

// A node whose operation has been made.
struct Operate {
  static constexpr std::string_view kName = "gpu_operate";
  static constexpr bool kNeverFolds = true;

  OperationPointer operation;
  OpRef source;
  Types results;

  Types infer(Graph& /*graph*/, ValueSpan /*inputs*/) const { return results; }
  Shape parameters() const { return operation->sizes(); }
  bool operator==(const Operate&) const = default;
};

class Planner {
 public:
  Planner(const Graph& lowered, const Capabilities& device, const Library& library,
          FunctionRef<Tensor(Value)> upload)
      : old_(&lowered),
        device_(&device),
        library_(&library),
        upload_(upload),
        graph_(lowered.successor()) {
    plan_.kernels = std::make_shared<KernelSet>(device);
  }

  Plan build() {
    for (const Value input : old_->inputs()) mapping_[input] = graph_.add_input(input.type());
    for (const Node* node : old_->nodes()) {
      if (node->is_constant() || node->as<Input>() != nullptr) continue;
      try {
        add(*node);
      } catch (Error& error) {
        error.locate(origin_text(node->origin()));
        throw;
      }
    }
    graph_.finish(mapped(old_->outputs()));
    schedule();
    return std::move(plan_);
  }

 private:
  void add(const Node& node) {
    Values operands = mapped(node.inputs());
    graph_.set_origin(node.origin());
    Values results;
    if (runs_as_kernel(node)) {
      const OperationSetup setup = {node, *device_, plan_.kernels};
      OperationPointer operation = library_->takes(node) ? library_->make(setup) : generate(setup);
      results =
          graph_.add(make_op(Operate{std::move(operation), node.op_ref(), node.types()}), operands);
    } else {
      results = graph_.copy(node, std::move(operands));
    }
    for (size_t i = 0; i < results.size(); ++i) mapping_[node.output(i)] = results[i];
  }

  Values mapped(const Values& values) {
    Values result;
    for (const Value value : values) {
      if (value && !mapping_.contains(value)) add_constant(value);
      result.push_back(value ? mapping_.at(value) : Value());
    }
    return result;
  }

  // Views of one weight share its memory.
  void add_constant(Value value) {
    if (value.from<View>() != nullptr || value.from<Reshape>() != nullptr) {
      Values base = mapped({value.operand(0)});
      graph_.set_origin(value.node().origin());
      mapping_[value] = graph_.copy(value.node(), std::move(base)).front();
      return;
    }
    plan_.weights.push_back(upload_(value));
    mapping_[value] = graph_.add_input(value.type());
  }

  // The scheduler wants a host kernel for each step, which is never run.
  void schedule() {
    plan_.schedule = make_schedule(graph_, {}, [](KernelSetup& /*setup*/) {
      return make_kernel([](const KernelCall& /*call*/) { AZL_ASSERT(false); });
    });
    share_late_values(plan_.schedule);
    for (Step& step : plan_.schedule.steps) {
      const Operate* operate = step.kernel ? step.op->as<Operate>() : nullptr;
      plan_.operations.push_back(operate != nullptr ? operate->operation : nullptr);
      if (operate == nullptr) continue;
      step.op_name = operate->source->name();
      step.op = OpRef(operate->source);
    }
  }

  // A size that is late for the whole model is known when this part starts.
  static void share_late_values(Schedule& schedule) {
    for (Slot& slot : schedule.slots) {
      slot.late = false;
      if (slot.home == Slot::Home::kHeap) slot.home = Slot::Home::kArena;
    }
    schedule.entry_slots.clear();
    plan_memory(schedule);
  }

  const Graph* old_;
  const Capabilities* device_;
  const Library* library_;
  FunctionRef<Tensor(Value)> upload_;
  Graph graph_;
  std::unordered_map<Value, Value, ValueHash> mapping_;
  Plan plan_;
};

}  // namespace

Plan make_plan(const Graph& lowered, const Capabilities& device, const Library& library,
               FunctionRef<Tensor(Value)> upload) {
  return Planner(lowered, device, library, upload).build();
}

}  // namespace azl::gpu
