// One walk in graph order. A group of nodes is *open* while only its members use its values, and
// until then all of it can move down to where its newest member stands. A node joins, and so
// merges, the open groups of its operands; any other use closes a group, which rules out cycles.
//
// Members have one shape, so nothing is computed twice, nor at a size that it is only broadcast to.
#include "passes/fuse_regions.h"

#include <algorithm>
#include <vector>

#include "ops/region.h"
#include "passes/rewrite.h"

namespace azl {
namespace {

constexpr int kNoGroup = -1;

struct Group {
  std::vector<const Node*> members;  // In an order in which they can run, the newest last.
  Values inputs;
  bool is_open = true;
};

template <class T>
void add_once(std::vector<T>& items, const T& item) {
  if (std::find(items.begin(), items.end(), item) == items.end()) items.push_back(item);
}

class Grouping {
 public:
  explicit Grouping(const Graph& graph)
      : graph_(&graph),
        group_of_(graph.nodes().size(), kNoGroup),
        is_needed_outside_(graph.nodes().size()) {
    for (const Node* node : graph.nodes()) place(*node);
    for (const Value output : graph.outputs()) is_needed_outside_[output.node().id()] = true;
  }

  // Null for a node that stays alone.
  const Group* group_of(const Node& node) const {
    const int group = group_of_[node.id()];
    return group != kNoGroup && groups_[group].members.size() > 1 ? &groups_[group] : nullptr;
  }

  bool is_needed_outside(const Node& node) const { return is_needed_outside_[node.id()]; }

 private:
  int group_of_value(Value value) const { return value ? group_of_[value.node().id()] : kNoGroup; }

  void place(const Node& node) {
    if (!node.bound_symbols().empty()) first_movable_group_ = static_cast<int>(groups_.size());
    if (fits_in_region(node) && !node.is_constant()) start_group(node);
    for (const Value input : node.inputs()) {
      const int group = group_of_value(input);
      if (group == kNoGroup || group == group_of_[node.id()]) continue;
      groups_[group].is_open = false;
      is_needed_outside_[input.node().id()] = true;
    }
  }

  void start_group(const Node& node) {
    const int index = static_cast<int>(groups_.size());
    Group group{.members = {&node}};
    group_of_[node.id()] = index;
    for (const Value input : node.inputs()) add_once(group.inputs, input);
    for (const Value input : node.inputs()) {
      const int other = group_of_value(input);
      if (other == index || other < first_movable_group_) continue;
      if (!groups_[other].is_open || !graph_->same(input.shape(), node.output().shape())) continue;
      absorb(group, index, groups_[other]);
    }
    groups_.push_back(std::move(group));
  }

  void absorb(Group& group, int index, Group& other) {
    if (group.members.size() + other.members.size() > Region::kMostInstructions) return;
    Values inputs = other.inputs;
    const int other_index = group_of_[other.members.front()->id()];
    for (const Value input : group.inputs) {
      if (group_of_value(input) != other_index) add_once(inputs, input);
    }
    if (inputs.size() > Region::kMostInputs) return;

    group.inputs = std::move(inputs);
    for (const Node* member : other.members) group_of_[member->id()] = index;
    group.members.insert(group.members.begin(), other.members.begin(), other.members.end());
    other = {};
  }

  const Graph* graph_;
  std::vector<Group> groups_;
  std::vector<int> group_of_;
  std::vector<bool> is_needed_outside_;
  int first_movable_group_ = 0;
};

void emit_region(const Group& group, const Grouping& grouping, Rebuilder& rebuilder) {
  const Node& last = *group.members.back();
  Region region{.shape = last.output().shape()};
  Values values = group.inputs;
  Origin origin;
  for (const Node* member : group.members) {
    std::vector<int> operands;
    for (const Value input : member->inputs()) {
      const auto position = std::find(values.begin(), values.end(), input);
      operands.push_back(static_cast<int>(position - values.begin()));
    }
    region.instructions.push_back(instruction_for(*member, std::move(operands)));
    if (grouping.is_needed_outside(*member)) {
      region.outputs.push_back(static_cast<int>(values.size()));
    }
    values.push_back(member->output());
    for (const auto& source : member->origin()) add_once(origin, source);
  }
  rebuilder.graph().set_origin(origin);
  const Values results = emit_all(region, rebuilder.mapped(group.inputs));
  for (size_t i = 0; i < results.size(); ++i) rebuilder.bind(values[region.outputs[i]], results[i]);
}

}  // namespace

Graph fuse_regions(const Graph& graph) {
  const Grouping grouping(graph);
  Rebuilder rebuilder(graph);
  for (const Node* node : graph.nodes()) {
    const Group* group = grouping.group_of(*node);
    if (group == nullptr) {
      rebuilder.copy(*node);
    } else if (node == group->members.back()) {
      emit_region(*group, grouping, rebuilder);
    }
  }
  return rebuilder.finish();
}

}  // namespace azl
