#include "import/deferred.h"

#include <unordered_set>

#include "import/signature.h"
#include "ir/recipe.h"
#include "ops/control_flow.h"

namespace azl::import {
namespace {

using Detail = Parameter::Detail;

// Each deferral settles one thing about a node, and no operator needs this many.
constexpr int kMostDeferrals = 48;

struct Capture {
  std::string_view name;
  RecipeOutput constant;  // Null for an omitted input of a function.
};

class DeferredSource final : public GraphSource {
 public:
  DeferredSource(Environment environment, NodeList nodes, Names inputs, Signature signature,
                 std::vector<Capture> captures, Names outputs)
      : environment_(std::move(environment)),
        nodes_(std::move(nodes)),
        inputs_(std::move(inputs)),
        signature_(std::move(signature)),
        captures_(std::move(captures)),
        outputs_(std::move(outputs)) {}

  std::string key(std::span<const Datum> inputs) const override { return signature_.key(inputs); }

  Graph build(std::span<const Datum> inputs, bool speculate) const override {
    Graph graph({environment_.evaluator, speculate});
    ImportProgress progress{.resolved_graph = &graph};
    Scope scope(graph, environment_, progress);
    const Values values = signature_.add_inputs(graph, inputs);
    for (size_t i = 0; i < values.size(); ++i) scope.define(inputs_[i], values[i]);
    for (const Capture& capture : captures_) {
      scope.define(capture.name, instantiate(capture.constant, graph));
    }
    graph.finish(scope.import_nodes(nodes_, outputs_));
    return graph;
  }

 private:
  Environment environment_;
  NodeList nodes_;
  Names inputs_;
  Signature signature_;
  std::vector<Capture> captures_;
  Names outputs_;
};

std::unordered_map<std::string_view, Detail> needed_details(
    const std::vector<DeferredNode>& nodes) {
  std::unordered_map<std::string_view, Detail> details;
  for (const auto& [node, need] : nodes) {
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      Detail& detail = details.emplace(node->inputs[i], Detail::kOnes).first->second;
      if (need.exact_shapes) detail = std::max(detail, Detail::kShape);
      if (need.value_of_input == i) detail = Detail::kValue;
    }
  }
  return details;
}

}  // namespace

Values defer(const Scope& scope, const std::vector<DeferredNode>& nodes, const Names& outputs) {
  Environment environment = scope.environment();
  if (++environment.deferrals > kMostDeferrals) {
    fail(ErrorCode::kUnsupported, "{}: its shape cannot be worked out from its inputs",
         origin_text(scope.graph().origin()));
  }
  const auto details = needed_details(nodes);

  NodeList list;
  Names inputs;
  Values operands;
  std::vector<Parameter> parameters;
  std::vector<Capture> captures;
  std::unordered_set<std::string_view> seen;
  for (const DeferredNode& entry : nodes) {
    list.push_back(entry.node);
    for (const std::string_view name : dependencies(*entry.node)) {
      if (!seen.insert(name).second) continue;
      const Value value = scope.lookup(name);
      if (!value || value.is_constant()) {
        captures.push_back({name, recipe_of(value)});
        continue;
      }
      inputs.push_back(name);
      operands.push_back(value);
      parameters.push_back(
          {value.type(), details.contains(name) ? details.at(name) : Detail::kOnes});
    }
    seen.insert(entry.node->outputs.begin(), entry.node->outputs.end());
  }

  auto source = std::make_shared<DeferredSource>(
      std::move(environment), std::move(list), std::move(inputs), Signature(std::move(parameters)),
      std::move(captures), outputs);
  return scope.graph().add(make_op(Deferred{std::move(source), outputs.size()}),
                           std::move(operands));
}

}  // namespace azl::import
