#include "ir/graph.h"

#include <algorithm>

#include "ir/basic_ops.h"
#include "ir/folding.h"
#include "ir/graph_state.h"

namespace azl {
namespace {

// Keeps the cost of fusing a very long chain linear.
constexpr size_t kMostSources = 64;

// Refuses a type that no tensor can have.
void validate(const Type& type) {
  Ints smallest;
  smallest.reserve(type.shape.size());
  for (const Dim& dim : type.shape) {
    if (dim.highest() < 0) fail("the shape {} has a negative size", type.shape);
    if (dim.lowest() > kMostSize) {
      fail(ErrorCode::kOutOfMemory, "the shape {} has too many elements", type.shape);
    }
    smallest.push_back(dim.is_static() ? dim.value() : 1);
  }
  element_count(smallest);
}

void inherit(Origin& heir, const Origin& sources) {
  for (auto source = sources.rbegin(); source != sources.rend(); ++source) {
    if (std::find(heir.begin(), heir.end(), *source) != heir.end()) continue;
    if (heir.size() == kMostSources) heir.pop_back();
    heir.insert(heir.begin(), *source);
  }
}

}  // namespace

Graph::Graph(GraphOptions options) : state_(std::make_unique<State>()) {
  state_->options = std::move(options);
}

Graph::Graph(Graph&& other) noexcept : state_(std::move(other.state_)) {
  adopt_nodes();
}

Graph& Graph::operator=(Graph&& other) noexcept {
  state_ = std::move(other.state_);
  adopt_nodes();
  return *this;
}

Graph::~Graph() = default;

void Graph::adopt_nodes() {
  for (const auto& node : state_->owned) node->graph_ = this;
}

Graph Graph::successor() const {
  Graph next(state_->options);
  next.state_->equal_sizes = state_->equal_sizes;
  return next;
}

void Graph::set_options(GraphOptions options) {
  state_->options = std::move(options);
}

const GraphOptions& Graph::options() const {
  return state_->options;
}

const std::vector<const Node*>& Graph::nodes() const {
  return state_->nodes;
}

const Values& Graph::inputs() const {
  return state_->inputs;
}

const Values& Graph::outputs() const {
  return state_->outputs;
}

const Origin& Graph::origin() const {
  return state_->origin;
}

void Graph::set_origin(Origin origin) {
  state_->origin = std::move(origin);
}

Value Graph::add_input(Type type) {
  return add(make_op(Input{std::move(type)}), {}).front();
}

Values Graph::add(OpRef op, Values inputs) {
  for (const Value input : inputs) AZL_ASSERT(!input || &input.graph() == this);
  const bool shareable = !op->traits().never_folds;
  const uint64_t hash = Applications::hash(*op, inputs);
  if (auto known = state_->applications.find(hash, *op, inputs)) return std::move(*known);

  // Shape rules add checks, so they nest.
  Shape outer_fresh_dims = std::exchange(state_->fresh_dims, {});
  Types types = op->infer(*this, inputs);
  Shape bound_symbols = std::exchange(state_->fresh_dims, std::move(outer_fresh_dims));
  for (const Type& type : types) validate(type);

  Values results;
  if (const Value simpler = op->simplify(*this, inputs)) {
    results = {simpler};
  } else if (!bound_symbols.empty()) {
    results = fold(*this, op, inputs, types).values;
  }
  if (results.empty()) results = insert(op, inputs, std::move(types), std::move(bound_symbols));
  if (shareable) state_->applications.insert(hash, std::move(op), inputs, results);
  return results;
}

Values Graph::copy(const Node& node, Values inputs) {
  // Later nodes refer to the symbols that this one binds, so it must stay as it is.
  if (node.op().traits().never_folds || !node.bound_symbols().empty()) {
    return insert(node.op_ref(), std::move(inputs), node.types(), node.bound_symbols());
  }
  const uint64_t hash = Applications::hash(node.op(), inputs);
  if (auto known = state_->applications.find(hash, node.op(), inputs)) return std::move(*known);
  const Value simpler = node.op().simplify(*this, inputs);
  Values results = simpler ? Values{simpler} : insert(node.op_ref(), inputs, node.types(), {});
  state_->applications.insert(hash, node.op_ref(), inputs, results);
  return results;
}

Values Graph::insert(OpRef op, Values inputs, Types types, Shape bound_symbols) {
  Folded folded = bound_symbols.empty() ? fold(*this, op, inputs, types) : Folded();
  if (!folded.values.empty()) return std::move(folded.values);

  Node& node = *state_->owned.emplace_back(std::make_unique<Node>());
  node.graph_ = this;
  node.id_ = static_cast<int>(state_->nodes.size());
  node.op_ = std::move(op);
  node.inputs_ = std::move(inputs);
  node.use_counts_.resize(types.size());
  node.types_ = std::move(types);
  node.origin_ = state_->origin;
  node.bound_symbols_ = std::move(bound_symbols);
  node.recipe_ = std::move(folded.recipe);
  state_->nodes.push_back(&node);
  if (node.as<Input>() != nullptr) state_->inputs.push_back(node.output());
  return node.outputs();
}

void Graph::finish(Values outputs) {
  for (const Value output : outputs) AZL_ASSERT(&output.graph() == this);
  state_->outputs = std::move(outputs);
  state_->applications = {};
  remove_dead_nodes();
}

// Walks backwards, so that every user of a node has been seen before the node itself.
void Graph::remove_dead_nodes() {
  auto& owned = state_->owned;
  std::vector<bool> live(owned.size());
  for (const auto& node : owned) std::fill(node->use_counts_.begin(), node->use_counts_.end(), 0);
  const auto use = [&](Value value) {
    live[value.node().id()] = true;
    add_uses(value, 1);
  };
  for (const Value output : state_->outputs) use(output);

  std::unordered_map<int, int> heirs = std::exchange(state_->heirs, {});
  for (int id = static_cast<int>(owned.size()) - 1; id >= 0; --id) {
    const Node& node = *owned[id];
    if (node.op().traits().has_effects || !node.bound_symbols().empty()) live[id] = true;
    const auto heir = live[id] || node.is_constant() ? heirs.end() : heirs.find(id);
    // An heir that was itself replaced has an heir of its own, which is already resolved.
    int successor = heir != heirs.end() ? heir->second : -1;
    if (successor >= 0 && !live[successor] && heirs.contains(successor)) {
      successor = heir->second = heirs.at(successor);
    }
    if (successor >= 0) inherit(owned[successor]->origin_, node.origin());
    for (const Value input : node.inputs()) {
      if (input && live[id]) use(input);
      if (input && successor >= 0) heirs.emplace(input.node().id(), successor);
    }
  }

  std::erase_if(owned, [&](const auto& node) { return !live[node->id()]; });
  state_->nodes.clear();
  for (const auto& node : owned) {
    node->id_ = static_cast<int>(state_->nodes.size());
    state_->nodes.push_back(node.get());
  }
}

void Graph::add_uses(Value value, int count) {
  state_->owned[value.node().id()]->use_counts_[value.index()] += count;
}

void Graph::set_heir(const Node& replaced, const Node& heir) {
  state_->heirs[replaced.id()] = heir.id();
}

Graph& graph_of(ValueSpan values) {
  const auto first = std::find_if(values.begin(), values.end(), [](Value x) { return !!x; });
  AZL_ASSERT(first != values.end());
  return first->graph();
}

}  // namespace azl
