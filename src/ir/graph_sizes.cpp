// What a graph knows and checks about sizes.
#include <algorithm>

#include "ir/basic_ops.h"
#include "ir/graph_state.h"

namespace azl {
namespace {

bool may_be_equal(const Dim& a, const Dim& b) {
  return !is_equal(a, b).is(0);
}

const Dim& simpler(const Dim& a, const Dim& b) {
  if (a.is_late() != b.is_late()) return a.is_late() ? b : a;
  return b.complexity() < a.complexity() ? b : a;
}

Dim broadcast_size(Graph& graph, const Dim& a, const Dim& b, const Shape& left,
                   const Shape& right) {
  if (graph.same(a, b)) return simpler(a, b);
  if (b.is(1) || is_broadcast_of(a, b)) return a;
  if (a.is(1) || is_broadcast_of(b, a)) return b;

  constexpr std::string_view kPattern = "the shapes {} and {} do not broadcast";
  const bool a_stretches = may_be_equal(a, 1);
  const bool b_stretches = may_be_equal(b, 1);
  if (!a_stretches && !b_stretches) {
    graph.require_equal(a, b, kPattern, left, right);
    return simpler(a, b);
  }
  // Two symbolic sizes that meet are nearly always equal, and knowing so lets more be fused.
  if (!a.is_static() && !b.is_static() && graph.assume_equal(a, b)) return simpler(a, b);
  graph.require_equal(broadcast(a, b), broadcast(b, a), kPattern, left, right);
  return b_stretches ? broadcast(a, b) : b;
}

}  // namespace

bool Graph::same(const Dim& a, const Dim& b) const {
  return state_->equal_sizes->same(a, b);
}

bool Graph::same(DimSpan a, DimSpan b) const {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [&](const Dim& x, const Dim& y) { return same(x, y); });
}

void Graph::check_equal(const Dim& a, const Dim& b, Message message) {
  if (same(a, b)) return;
  if (!may_be_equal(a, b)) fail("{}", message.text([](const Dim& dim) { return dim; }));
  add(make_op(Check{a, b, false, std::move(message)}), {});
  // A late check has not been tested when earlier nodes run, so nothing may lean on it.
  if (!a.is_late() && !b.is_late()) state_->equal_sizes->unite(a, b);
}

bool Graph::assume_equal(const Dim& a, const Dim& b) {
  if (same(a, b)) return true;
  if (!options().speculate || a.is_late() || b.is_late() || !may_be_equal(a, b)) return false;
  add(make_op(Check{a, b, true, {}}), {});
  state_->equal_sizes->unite(a, b);
  return true;
}

Shape Graph::broadcast(const Shape& a, const Shape& b) {
  Shape shape = a.size() >= b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    shape[shape.size() - back] =
        broadcast_size(*this, a[a.size() - back], b[b.size() - back], a, b);
  }
  return shape;
}

Dim Graph::fresh_dim(int64_t lowest, int64_t highest) {
  return state_->fresh_dims.emplace_back(Dim::late_symbol(lowest, highest));
}

}  // namespace azl
