#include "autodiff/gradient_sum.h"

#include <algorithm>
#include <optional>

#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/pad.h"

namespace azl::autodiff {
namespace {

// The axis, if `term` is something with zeros around it along one axis alone.
std::optional<int> padded_axis(Value term) {
  const auto* op = term.from<Pad>();
  if (op == nullptr || op->mode != PadMode::kConstant || term.operand(1)) return std::nullopt;
  std::optional<int> found;
  for (int axis = 0; axis < term.rank(); ++axis) {
    if (op->before[axis].is(0) && op->after[axis].is(0)) continue;
    if (found || op->before[axis].highest() < 0 || op->after[axis].highest() < 0) return {};
    found = axis;
  }
  return found;
}

// The sum of padded terms whose contents lie end to end and fill the axis. Otherwise null.
Value joined_parts(Values terms, int axis) {
  const Graph& graph = graph_of(terms);
  const Dim size = terms[0].dim(axis);
  Values parts;
  Dim covered = 0;
  while (!terms.empty()) {
    const auto next = std::ranges::find_if(terms, [&](Value term) {
      return padded_axis(term) == axis && graph.same(term.from<Pad>()->before[axis], covered);
    });
    if (next == terms.end()) return {};
    parts.push_back(next->operand(0));
    covered = covered + parts.back().dim(axis);
    terms.erase(next);
  }
  return graph.same(covered, size) ? concat(parts, axis) : Value();
}

Value plus(Value sum, Value term) {
  return sum ? sum + term : term;
}

}  // namespace

void GradientSum::add(Value term) {
  if (padded_axis(term)) {
    padded_.push_back(term);
  } else {
    sum_ = plus(sum_, term);
  }
}

Value GradientSum::total() const {
  if (padded_.empty()) return sum_;
  if (const Value whole = joined_parts(padded_, padded_axis(padded_[0]).value_or(0))) {
    return plus(sum_, reshape(whole, padded_[0].shape()));
  }
  Value sum = sum_;
  for (const Value term : padded_) sum = plus(sum, term);
  return sum;
}

}  // namespace azl::autodiff
