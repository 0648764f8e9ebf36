#include "runtime/partition.h"

#include <algorithm>
#include <unordered_map>

#include "ir/recipe.h"
#include "ops/movement.h"
#include "shape/analysis.h"

namespace azl {
namespace {

bool can_leave_the_cpu(const Node& node) {
  if (node.is_constant() || node.op().traits().has_effects || !node.bound_symbols().empty())
    return false;
  const auto is_plain = [](Value x) {
    return !x || (!x.type().is_opaque() && !any_late(x.shape()));
  };
  const Values outputs = node.outputs();
  return std::all_of(node.inputs().begin(), node.inputs().end(), is_plain) &&
         std::all_of(outputs.begin(), outputs.end(), is_plain) && !any_late(node.op().parameters());
}

// Keeps one group open at a time. Other nodes are copied ahead of it until one needs its results.
class Partitioner {
 public:
  Partitioner(const Graph& graph, const CompileContext& context)
      : old_(&graph),
        context_(&context),
        graph_(graph.successor()),
        in_group_(graph.nodes().size()) {}

  void add(const Node& node, const Provider* provider) {
    const bool needs_group = std::any_of(node.inputs().begin(), node.inputs().end(),
                                         [&](Value x) { return x && in_group_[x.node().id()]; });
    if (provider != provider_ && (provider != nullptr || needs_group)) close_group();
    if (provider == nullptr) return copy(node, graph_, outer_);
    provider_ = provider;
    group_.push_back(&node);
    in_group_[node.id()] = true;
  }

  Graph finish() {
    close_group();
    graph_.finish(mapped(old_->outputs(), outer_));
    return std::move(graph_);
  }

 private:
  using Mapping = std::unordered_map<Value, Value, ValueHash>;

  static Values mapped(const Values& values, const Mapping& mapping) {
    Values result;
    for (const Value value : values) result.push_back(value ? mapping.at(value) : Value());
    return result;
  }

  static void copy(const Node& node, Graph& graph, Mapping& mapping) {
    graph.set_origin(node.origin());
    const Values results = graph.copy(node, mapped(node.inputs(), mapping));
    for (size_t i = 0; i < results.size(); ++i) mapping[node.output(i)] = results[i];
  }

  // A part's sizes are expressions over the whole graph's symbols. Each symbol reaches it as an
  // axis of an empty tensor.
  Values pass_symbols(Graph& part) {
    Values carriers;
    for (const Value input : old_->inputs()) {
      for (const Dim& size : input.shape()) {
        if (!size.is_symbol()) continue;
        carriers.push_back(full(graph_, {0, size}, 0, DType::kBool));
        part.add_input(carriers.back().type());
      }
    }
    return carriers;
  }

  // The outputs of the group that something outside it uses.
  Values escaping_values() const {
    std::unordered_map<Value, int, ValueHash> inner_uses;
    for (const Node* node : group_) {
      for (const Value input : node->inputs()) ++inner_uses[input];
    }
    Values escaping;
    for (const Node* node : group_) {
      for (const Value output : node->outputs()) {
        if (node->use_count(output.index()) > inner_uses[output]) escaping.push_back(output);
      }
    }
    return escaping;
  }

  void close_group() {
    if (group_.empty()) return;
    graph_.set_origin(group_.front()->origin());
    Graph part({old_->options().evaluator});
    Values operands = pass_symbols(part);
    Mapping inner;
    for (const Node* node : group_) {
      for (const Value input : node->inputs()) {
        if (!input || inner.contains(input)) continue;
        inner[input] = input.is_constant() ? instantiate(recipe_of(input), part)
                                           : part.add_input(input.type());
        if (!input.is_constant()) operands.push_back(outer_.at(input));
      }
      copy(*node, part, inner);
    }
    const Values escaping = escaping_values();
    part.finish(mapped(escaping, inner));

    Call call{provider_->name(), provider_->compile(provider_->lower(part, *context_), *context_)};
    for (const Value value : escaping) call.results.push_back(value.type());
    const Values results = graph_.add(make_op(std::move(call)), std::move(operands));
    for (size_t i = 0; i < results.size(); ++i) outer_[escaping[i]] = results[i];
    for (const Node* node : std::exchange(group_, {})) in_group_[node->id()] = false;
    provider_ = nullptr;
  }

  const Graph* old_;
  const CompileContext* context_;
  Graph graph_;
  Mapping outer_;
  const Provider* provider_ = nullptr;
  std::vector<const Node*> group_;
  std::vector<bool> in_group_;
};

}  // namespace

Graph partition(const Graph& graph, std::span<const Provider* const> providers,
                const CompileContext& context) {
  Partitioner partitioner(graph, context);
  for (const Node* node : graph.nodes()) {
    const auto claimant =
        std::find_if(providers.begin(), providers.end(), [&](const Provider* provider) {
          return can_leave_the_cpu(*node) && provider->claims(*node);
        });
    partitioner.add(*node, claimant != providers.end() ? *claimant : nullptr);
  }
  return partitioner.finish();
}

}  // namespace azl
