// How gradient rules are written. Every family of rules adds its rows here.
#pragma once

#include <vector>

#include "autodiff/gradients.h"
#include "base/function_ref.h"

namespace azl::autodiff {

// What a rule sees: a forward node, and the gradients of its outputs, of which at least one exists.
class Backward {
 public:
  Backward(const Node& node, Values gradients, std::vector<bool> wanted)
      : node_(&node), gradients_(std::move(gradients)), wanted_(std::move(wanted)) {}

  const Node& node() const { return *node_; }
  Graph& graph() const { return node_->graph(); }

  template <class T>
  const T& op() const {
    return *node_->as<T>();
  }

  Value input(size_t i) const { return node_->input(i); }
  Value output(size_t i = 0) const { return node_->output(i); }

  // Null stands for zeros.
  Value gradient(size_t i = 0) const { return gradients_[i]; }
  const Values& gradients() const { return gradients_; }

  // Whether operand `i` depends on a source.
  bool wants(size_t i) const { return i < wanted_.size() && wanted_[i]; }

  // Whether no operand from `first` on does.
  bool wants_only_before(size_t first) const;

 private:
  const Node* node_;
  Values gradients_;
  std::vector<bool> wanted_;
};

// Returns the gradient of each operand, with as many elements as the operand and of any float type.
// A null or missing one stands for zeros. Those that are not wanted are dropped.
using Rule = Values (*)(const Backward& step);

struct RuleRow {
  OpId op;
  Rule rule;

  // Whether the rule also suits quantised codes, which gradients pass as if they were real numbers.
  bool takes_codes = false;
};

using RuleTable = std::vector<RuleRow>;

// Null if the operator has no rule of its own.
const RuleRow* find_rule(const Node& node);

// Whether small changes of the operands leave the results as they are, as with indices and floors.
bool is_piecewise_constant(const Node& node);

void add_elementwise_rules(RuleTable& table);
void add_movement_rules(RuleTable& table);
void add_reduction_rules(RuleTable& table);
void add_product_rules(RuleTable& table);
void add_normalization_rules(RuleTable& table);
void add_image_rules(RuleTable& table);
void add_recurrence_rules(RuleTable& table);
void add_control_flow_rules(RuleTable& table);

// ---- For rules ----

// Differentiates another way of computing the node's outputs from its operands.
Values through_stand_in(const Backward& step, FunctionRef<Values(const Values& operands)> build);
Values through_decomposition(const Backward& step);

// Undoes broadcasting: sums `gradient` over the axes along which `shape` was repeated.
Value sum_to(Value gradient, const Shape& shape);

[[noreturn]] void refuse(std::string_view reason);

}  // namespace azl::autodiff
