#include "jit/loops/planner.h"

#include <unordered_map>

#include "ir/basic_ops.h"
#include "jit/loops/bands.h"
#include "jit/loops/body.h"
#include "jit/loops/tiles.h"
#include "jit/loops/variance.h"
#include "ops/control_flow.h"
#include "ops/movement.h"
#include "ops/quantized_products.h"
#include "ops/reduce.h"
#include "ops/view.h"
#include "passes/make_views.h"

namespace azl::jit {
namespace {

ScalarFunction combining_function(Reduction reduction) {
  switch (reduction) {
    case Reduction::kProduct:
      return ScalarFunction::kMultiply;
    case Reduction::kMinimum:
      return ScalarFunction::kMinimum;
    case Reduction::kMaximum:
      return ScalarFunction::kMaximum;
    default:
      return ScalarFunction::kAdd;
  }
}

bool is_dense(const Shape& shape, const Shape& strides) {
  const Shape expected = row_major_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!shape[axis].is(1) && strides[axis] != expected[axis]) return false;
  }
  return true;
}

Nest copy_of(const Shape& shape, Place source, Place target) {
  return {.shape = shape, .inputs = {{std::move(source)}}, .outputs = {{0, std::move(target)}}};
}

class Planner {
 public:
  Planner(Graph body, size_t state_count) : state_count_(state_count), variance_(state_count) {
    result_.body = std::make_shared<const Graph>(std::move(body));
    result_.plan.slot_count = kLoopSlotCount;
  }

  LoopPlan plan(bool heeds_condition) && {
    const Graph& body = *result_.body;
    for (const Value input : body.inputs()) {
      result_.input_slots.push_back(new_slot());
      places_[input] = place_of(input, result_.input_slots.back());
    }
    const std::vector<int> output_slots = direct_outputs();
    for (const Node* node : body.nodes()) {
      if (node->as<Reduce>() != nullptr) reductions_[node->input(0)] = node;
    }
    for (const Node* node : body.nodes()) add(*node);
    for (size_t i = 0; i < output_slots.size(); ++i)
      deliver(body.outputs()[1 + i], output_slots[i]);
    loop_.condition = place(body.outputs()[0]);
    loop_.heeds_condition = heeds_condition;
    result_.plan.loop = std::move(loop_);
    return std::move(result_);
  }

 private:
  int new_slot() { return result_.plan.slot_count++; }

  void add_step(const Node& node, PlanStep step) {
    (variance_.varies(node) ? loop_.steps : result_.plan.steps).push_back(std::move(step));
  }

  // ---- Places ----

  // Has the next state and the slices computed where they must end up, as far as possible.
  std::vector<int> direct_outputs() {
    std::vector<int> slots;
    for (Value output : ValueSpan(result_.body->outputs()).subspan(1)) {
      const size_t position = slots.size();
      const int slot = slots.emplace_back(new_slot());
      if (position < state_count_) {
        loop_.states.push_back({result_.input_slots[kFirstState + position], slot, new_slot()});
      } else {
        loop_.stacks.push_back({slot, output.type().count() * byte_size(output.dtype())});
      }
      while (output.from<Reshape>() != nullptr) output = output.operand(0);
      if (variance_.varies(output)) destinations_.emplace(output, slot);
    }
    return slots;
  }

  void deliver(Value output, int slot) {
    if (place(output).slot == slot) return;
    const Place target = {output.dtype(), slot, 0, row_major_strides(output.shape())};
    loop_.steps.emplace_back(copy_of(output.shape(), place(output), target));
  }

  Place allocate(Value value) {
    const auto destination = destinations_.find(value);
    if (destination != destinations_.end()) {
      return places_[value] = place_of(value, destination->second);
    }
    result_.temporaries.push_back({new_slot(), value});
    return places_[value] = place_of(value, result_.temporaries.back().slot);
  }

  Place place(Value value) {
    if (value.is_constant() && !places_.contains(value)) {
      result_.constants.push_back({new_slot(), value});
      places_[value] = place_of(value, result_.constants.back().slot);
    }
    return places_.at(value);
  }

  // ---- Steps ----

  void add(const Node& node) {
    if (node.is_constant() || node.as<Input>() != nullptr || node.as<Check>() != nullptr) return;
    if (const std::optional<Region> region = region_of(node)) return add_region(node, *region);
    if (node.as<Reduce>() != nullptr) return add_reduction(node);
    if (node.as<Concat>() != nullptr) return add_concat(node);
    if (node.as<Gather>() != nullptr) return add_gather(node);
    if (node.as<FloatProduct>() != nullptr || node.as<IntegerMatMul>() != nullptr) {
      return add_product(node);
    }
    if (node.as<DimTensor>() == nullptr) return add_alias(node);
    allocate(node.output());
  }

  void add_alias(const Node& node) {
    const auto* view = node.as<View>();
    if (view == nullptr && node.as<Reshape>() == nullptr && node.as<Hoisted>() == nullptr) {
      fail(ErrorCode::kUnsupported, "its body holds {}", node.op().name());
    }
    const Place source = place(node.input(0));
    Place alias = place_of(node.output(), source.slot);
    alias.offset = view != nullptr ? source.offset + view->offset : source.offset;
    places_[node.output()] = std::move(alias);
  }

  // A value that is only reduced never reaches memory.
  void add_region(const Node& node, const Region& region) {
    Nest nest = nest_of(region, node, [&](Value input) { return place(input); });
    bool has_reduction = false;
    for (size_t i = 0; i < region.outputs.size(); ++i) {
      const Value value = node.output(i);
      const bool is_fused = !has_reduction && value.has_one_use() && reductions_.contains(value);
      nest.outputs.push_back(is_fused ? reduced(region.outputs[i], *reductions_.at(value))
                                      : Nest::Output{region.outputs[i], allocate(value)});
      has_reduction = has_reduction || is_fused;
    }
    add_step(node, std::move(nest));
  }

  Nest::Output reduced(int value, const Node& reduction) {
    const Reduce& op = *reduction.as<Reduce>();
    Place target = allocate(reduction.output());
    for (const int64_t axis : op.axes) target.strides[axis] = 0;
    return {value, std::move(target), combining_function(op.reduction)};
  }

  void add_reduction(const Node& node) {
    if (places_.contains(node.output())) return;
    const Value x = node.input(0);
    add_step(node, Nest{.shape = x.shape(), .inputs = {{place(x)}}, .outputs = {reduced(0, node)}});
  }

  void add_concat(const Node& node) {
    const int axis = node.as<Concat>()->axis;
    Place target = allocate(node.output());
    for (const Value part : node.inputs()) {
      add_step(node, copy_of(part.shape(), place(part), target));
      target.offset = target.offset + part.dim(axis) * target.strides[axis];
    }
  }

  // A slice is read where it lies, if it is dense there.
  void add_gather(const Node& node) {
    const int axis = node.as<Gather>()->axis;
    const Value result = node.output();
    const Place data = place(node.input(0));
    Place slice = {result.dtype(), new_slot(), 0, data.strides};
    slice.strides.insert(slice.strides.erase(slice.strides.begin() + axis), node.input(1).rank(),
                         0);
    result_.picks.push_back({slice.slot, result});
    add_step(node, Pick{slice.slot, data, node.input(0).dim(axis), data.strides[axis],
                        place(node.input(1))});
    if (is_dense(result.shape(), slice.strides)) {
      places_[result] = place_of(result, slice.slot);
    } else {
      add_step(node, copy_of(result.shape(), slice, allocate(result)));
    }
  }

  void add_product(const Node& node) {
    LoopPlan::Product product = {
        .node = &node,
        .result = allocate(node.output()),
        .reuses_right = variance_.varies(node) && !variance_.varies(node.input(1))};
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const Value operand = node.input(i);
      const bool is_packed = i == 1 && operand.is_constant() && operand.rank() == 2;
      product.operands.push_back(is_packed ? Place() : place(operand));
    }
    add_step(node, HostProduct{static_cast<int>(result_.products.size())});
    result_.products.push_back(std::move(product));
  }

  size_t state_count_;
  Variance variance_;
  LoopPlan result_;
  Repetition loop_;
  std::unordered_map<Value, Place, ValueHash> places_;
  std::unordered_map<Value, int, ValueHash> destinations_;
  std::unordered_map<Value, const Node*, ValueHash> reductions_;  // By their operands.
};

}  // namespace

LoopPlan plan_loop(const Node& loop, bool optimize) {
  const bool heeds_condition = loop.input(1) && !is_counted(loop);
  LoopPlan plan =
      Planner(lower_body(loop, optimize), loop.as<Loop>()->state_count).plan(heeds_condition);
  cut_into_bands(plan);
  offer_tiles(*plan.plan.loop);
  return plan;
}

}  // namespace azl::jit
