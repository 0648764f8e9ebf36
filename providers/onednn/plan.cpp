#include "onednn/plan.h"

#include <algorithm>

#include "ir/basic_ops.h"
#include "shape/analysis.h"

namespace azl::onednn {
namespace {

class Planner final : public Situation {
 public:
  Planner(const Graph& part, std::span<const Ints> input_sizes, Weights& weights)
      : part_(&part), weights_(&weights) {
    for (size_t i = 0; i < input_sizes.size(); ++i) {
      const Value input = part.inputs()[i];
      stored_[input] = {.slot = new_slot(), .uses_left = kNeverFree};
      for (int axis = 0; axis < input.rank(); ++axis)
        symbols_[input.dim(axis)] = input_sizes[i][axis];
    }
  }

  int64_t size(const Dim& dim) const override {
    const auto value_of = [&](const Dim& symbol) {
      return std::optional<Dim>(symbols_.at(symbol));
    };
    return substitute(dim, value_of).value_or(0).value();
  }

  Layout layout(Value value, const Layout& plain) const override {
    const auto found = stored_.find(value);
    const bool keeps =
        found != stored_.end() && found->second.special && found->second.plain == plain;
    return keeps ? found->second.special.value_or(plain) : plain;
  }

  Plan build() {
    for (const Node* node : part_->nodes()) {
      if (!node->is_constant() && node->as<Input>() == nullptr) add(*node);
    }
    for (const Value output : part_->outputs()) {
      plan_.results.push_back({plain_slot(output), output.dtype(), sizes(output.shape())});
    }
    if (plan_.hides_non_finite && !has_finite_constants_) throw Declined{"a weight is not finite"};
    plan_releases();
    return std::move(plan_);
  }

 private:
  static constexpr int kNeverFree = -1;

  struct Stored {
    int slot = 0;
    int uses_left = 0;
    Layout plain;
    std::optional<Layout> special;  // Its layout, unless that is `plain`.
  };

  int new_slot(std::shared_ptr<const Weights::Entry> constant = nullptr) {
    plan_.constants.push_back(std::move(constant));
    return static_cast<int>(plan_.constants.size()) - 1;
  }

  int reordered(int slot, const Layout& from, const Layout& to) {
    const dnnl::reorder::primitive_desc description(engine(), from, engine(), to);
    const int target = new_slot();
    plan_.steps.push_back(
        {dnnl::reorder(description), {{DNNL_ARG_FROM, slot, from}, {DNNL_ARG_TO, target, to}}});
    return target;
  }

  int plain_slot(Value value) {
    const Stored& stored = stored_.at(value);
    return stored.special ? reordered(stored.slot, *stored.special, stored.plain) : stored.slot;
  }

  int slot_for(const Use& use) {
    if (!use.value || use.value.is_constant()) {
      std::shared_ptr<const Weights::Entry> entry = weights_->find(use);
      has_finite_constants_ = has_finite_constants_ && entry->is_finite;
      return new_slot(std::move(entry));
    }
    const Layout current = layout(use.value, use.plain);
    const int slot = current == use.plain ? plain_slot(use.value) : stored_.at(use.value).slot;
    return current == use.wanted ? slot : reordered(slot, current, use.wanted);
  }

  // The summand is overwritten, so it is copied unless this is its last use.
  int slot_for_sum(const Use& use) {
    const int slot = slot_for(use);
    const bool is_needed = use.value.is_constant() || (stored_.at(use.value).slot == slot &&
                                                       stored_.at(use.value).uses_left != 1);
    return is_needed ? reordered(slot, use.wanted, use.wanted) : slot;
  }

  // Gives the slot of its result.
  int add_primitive(const Layer& layer) {
    plan_.hides_non_finite = plan_.hides_non_finite || layer.hides_non_finite;
    Plan::Step step = {dnnl::primitive(layer.description)};
    for (const Use& use : layer.uses)
      step.arguments.push_back({use.role, slot_for(use), use.wanted});
    if (const Layout scratch = layer.description.scratchpad_desc(); scratch.get_size() > 0) {
      step.arguments.push_back({DNNL_ARG_SCRATCHPAD, new_slot(), scratch});
    }
    const int slot = layer.summand ? slot_for_sum(*layer.summand) : new_slot();
    step.arguments.push_back({DNNL_ARG_DST, slot, layer.description.dst_desc(0)});
    plan_.steps.push_back(std::move(step));
    return slot;
  }

  void add(const Node& node) {
    const Layer layer = make_layer(node, *this);
    const bool is_copy = !layer.description;
    const Use& source = layer.uses.front();
    const Layout result = is_copy ? layer.plain_result : layer.description.dst_desc(0);
    const int slot =
        is_copy ? reordered(slot_for(source), source.wanted, result) : add_primitive(layer);
    for (const Value input : node.inputs()) {
      if (const auto found = stored_.find(input); found != stored_.end()) --found->second.uses_left;
    }
    Stored& stored = stored_[node.output()] = {slot, node.use_count(0), layer.plain_result};
    if (result != layer.plain_result) stored.special = result;
  }

  void plan_releases() {
    std::vector<bool> is_needed(plan_.constants.size());
    for (const Plan::Result& result : plan_.results) is_needed[result.slot] = true;
    for (auto step = plan_.steps.rbegin(); step != plan_.steps.rend(); ++step) {
      for (const Plan::Argument& argument : step->arguments) {
        if (!is_needed[argument.slot]) step->releases.push_back(argument.slot);
        is_needed[argument.slot] = true;
      }
    }
  }

  const Graph* part_;
  Weights* weights_;
  std::unordered_map<Dim, int64_t, DimHash> symbols_;
  std::unordered_map<Value, Stored, ValueHash> stored_;
  bool has_finite_constants_ = true;
  Plan plan_;
};

}  // namespace

void Plan::run(std::span<const Datum> inputs, std::span<Datum> outputs, RunContext& run) const {
  std::vector<Tensor> slots(constants.size());
  for (size_t i = 0; i < inputs.size(); ++i) slots[i] = inputs[i].tensor();
  dnnl::stream stream(engine());
  std::unordered_map<int, dnnl::memory> memories;
  for (const Step& step : steps) {
    run.poll();
    memories.clear();
    for (const auto& [role, slot, layout] : step.arguments) {
      if (!constants[slot] && slots[slot].data() == nullptr) {
        slots[slot] = run.allocate(DType::kUint8, {static_cast<int64_t>(layout.get_size())});
      }
      const Tensor& tensor = constants[slot] ? constants[slot]->bytes : slots[slot];
      memories.emplace(role, dnnl::memory(layout, engine(), tensor.data()));
    }
    step.primitive.execute(stream, memories);
    stream.wait();
    for (const int slot : step.releases) slots[slot] = {};
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const Tensor& bytes = slots[results[i].slot];
    outputs[i] = Tensor(results[i].dtype, results[i].dims, bytes.data(), bytes.storage());
  }
}

Plan make_plan(const Graph& part, std::span<const Ints> input_sizes, Weights& weights) {
  try {
    return Planner(part, input_sizes, weights).build();
  } catch (const dnnl::error& error) {
    throw Declined{error.what()};
  }
}

}  // namespace azl::onednn
