// The optimisers. Their inputs are a rate, a step count, and then lists of equal length:
// parameters, gradients, and each kind of state. Their outputs are the new parameters and each new
// state.
#include "import/onnx/gradient.h"
#include "import/operands.h"
#include "import/operator_table.h"
#include "ops/elementwise.h"

namespace azl::import {
namespace {

// One parameter's share of the inputs. The gradient includes that of the penalty on its norm.
struct Parameter {
  Value value;
  Value gradient;
  Values states;
};

// Gives the parameter's new value, then its new states.
using UpdateRule = FunctionRef<Values(const Parameter&)>;

Values update_parameters(const NodeContext& node, size_t states, double penalty, UpdateRule rule) {
  const size_t lists = 2 + states;
  if (node.input_count() < 2 + lists || (node.input_count() - 2) % lists != 0) {
    fail("there must be 2 inputs and then {} for each parameter, not {} in all", lists,
         node.input_count());
  }
  const size_t count = (node.input_count() - 2) / lists;
  Values outputs(count * (1 + states));
  for (size_t i = 0; i < count; ++i) {
    const auto from_list = [&](size_t list) { return node.input(2 + list * count + i); };
    Parameter parameter = {from_list(0), from_list(1)};
    if (penalty != 0) parameter.gradient = parameter.value * penalty + parameter.gradient;
    for (size_t list = 2; list < lists; ++list) parameter.states.push_back(from_list(list));
    const Values updated = rule(parameter);
    for (size_t list = 0; list <= states; ++list) outputs[list * count + i] = updated[list];
  }
  return outputs;
}

Value rate_input(const NodeContext& node) {
  return cast(scalar_input(node, 0), DType::kFloat64);
}

Value step_input(const NodeContext& node) {
  return cast(scalar_input(node, 1), DType::kFloat64);
}

Value after_first_step(const NodeContext& node, Value later, Value first) {
  return select(less(scalar_like(first, 0), step_input(node)), later, first);
}

Value descended(const Parameter& parameter, Value rate, Value direction) {
  return parameter.value - cast(rate, direction.dtype()) * direction;
}

Values adagrad(NodeContext& node) {
  const double epsilon = node.float_attribute("epsilon", 1e-6F);
  const Value rate =
      rate_input(node) / (step_input(node) * node.float_attribute("decay_factor", 0) + 1);
  return update_parameters(
      node, 1, node.float_attribute("norm_coefficient", 0), [&](const Parameter& p) {
        const Value squares = p.states[0] + p.gradient * p.gradient;
        return Values{descended(p, rate, p.gradient / (sqrt(squares) + epsilon)), squares};
      });
}

Values adam(NodeContext& node) {
  const double alpha = node.float_attribute("alpha", 0.9F);
  const double beta = node.float_attribute("beta", 0.999F);
  const double epsilon = node.float_attribute("epsilon", 1e-6F);
  const double kept = 1.0 - node.float_attribute("norm_coefficient_post", 0);
  const Value given = rate_input(node);
  const auto bias = [&](double decay) {
    return 1.0 - binary(ScalarFunction::kPow, scalar_like(given, decay), step_input(node));
  };
  const Value rate = after_first_step(node, given * sqrt(bias(beta)) / bias(alpha), given);
  return update_parameters(
      node, 2, node.float_attribute("norm_coefficient", 0), [&](const Parameter& p) {
        const Value mean = p.states[0] * alpha + p.gradient * (1 - alpha);
        const Value squares = p.states[1] * beta + p.gradient * p.gradient * (1 - beta);
        return Values{descended(p, rate, mean / (sqrt(squares) + epsilon)) * kept, mean, squares};
      });
}

Values momentum(NodeContext& node) {
  const double alpha = node.float_attribute("alpha");
  const bool nesterov = node.choice<bool>("mode", {{"standard", false}, {"nesterov", true}});
  const Value rate = rate_input(node);
  const Value beta =
      after_first_step(node, scalar_like(rate, node.float_attribute("beta")), scalar_like(rate, 1));
  return update_parameters(
      node, 1, node.float_attribute("norm_coefficient"), [&](const Parameter& p) {
        const Value velocity = p.states[0] * alpha + cast(beta, p.gradient.dtype()) * p.gradient;
        return Values{descended(p, rate, nesterov ? p.gradient + velocity * alpha : velocity),
                      velocity};
      });
}

}  // namespace

void add_training_operators(OperatorTable& table) {
  table.push_back({kTraining, "Adagrad", 1, adagrad});
  table.push_back({kTraining, "Adam", 1, adam});
  table.push_back({kTraining, "Gradient", 1, gradient});
  table.push_back({kTraining, "Momentum", 1, momentum});
}

}  // namespace azl::import
