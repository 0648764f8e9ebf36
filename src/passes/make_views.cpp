#include "passes/make_views.h"

#include <optional>

#include "ops/movement.h"
#include "ops/view.h"
#include "passes/rewrite.h"

namespace azl {
namespace {

View view_of(Value value) {
  if (const auto* view = value.from<View>()) return *view;
  return {0, value.shape(), row_major_strides(value.shape())};
}

bool is_dense(const View& view, const Graph& graph) {
  const Shape expected = row_major_strides(view.shape);
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (!view.shape[axis].is(1) && !graph.same(view.strides[axis], expected[axis])) return false;
  }
  return true;
}

Value dense(Value value) {
  const auto* view = value.from<View>();
  return view == nullptr || is_dense(*view, value.graph()) ? value : emit(Copy{}, {value});
}

View transposed(const View& view, const Transpose& op) {
  View result{view.offset, {}, {}};
  for (const int64_t axis : op.permutation) {
    result.shape.push_back(view.shape[axis]);
    result.strides.push_back(view.strides[axis]);
  }
  return result;
}

View sliced(View view, const Slice& op) {
  view.offset = view.offset + op.start * view.strides[op.axis];
  view.shape[op.axis] = op.size;
  view.strides[op.axis] = view.strides[op.axis] * op.step;
  return view;
}

View stretched(const View& view, const Broadcast& op, const Graph& graph) {
  View result{view.offset, op.shape, Shape(op.shape.size(), 0)};
  const size_t added = op.shape.size() - view.shape.size();
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    const Dim& size = view.shape[axis];
    const Dim kept = graph.same(size, op.shape[added + axis]) ? 1 : is_less(1, size);
    result.strides[added + axis] = view.strides[axis] * kept;
  }
  return result;
}

// Splits the axes into runs that are contiguous in memory. The reshape is free if every new axis
// falls inside one run.
std::optional<View> reshaped(const View& view, const Shape& shape, const Graph& graph) {
  View result{view.offset, shape, Shape(shape.size(), 0)};
  int next = static_cast<int>(shape.size()) - 1;
  for (int axis = static_cast<int>(view.shape.size()) - 1; axis >= 0;) {
    if (view.shape[axis].is(1)) {
      --axis;
      continue;
    }
    const Dim& stride = view.strides[axis];
    Dim length = view.shape[axis];
    for (--axis; axis >= 0; --axis) {
      if (!view.shape[axis].is(1) && !graph.same(view.strides[axis], stride * length)) break;
      length = length * view.shape[axis];
    }
    for (Dim covered = 1; !graph.same(covered, length); --next) {
      if (next < 0) return std::nullopt;
      result.strides[next] = stride * covered;
      covered = covered * shape[next];
    }
  }
  return result;
}

// The view that `node` makes of its operand `x`, if it is an operator of that kind.
std::optional<View> as_view(const Node& node, Value x) {
  if (!x || is_sub_byte(x.dtype())) return std::nullopt;
  if (const auto* op = node.as<Transpose>()) return transposed(view_of(x), *op);
  if (const auto* op = node.as<Slice>()) return sliced(view_of(x), *op);
  if (const auto* op = node.as<Broadcast>()) return stretched(view_of(x), *op, x.graph());
  if (const auto* op = node.as<Reshape>(); op != nullptr && x.from<View>() != nullptr) {
    return reshaped(view_of(x), op->shape, x.graph());
  }
  return std::nullopt;
}

Value emit_view(View view, Value x) {
  const Value base = x.from<View>() != nullptr ? x.operand(0) : x;
  return emit(std::move(view), {base});
}

void copy_with_suitable_operands(const Node& node, TakesStrides takes_strides, Rebuilder& builder) {
  Values inputs = builder.mapped(node.inputs());
  // Pending work on constants is lowered when it is evaluated, but aliases are used as they are.
  const bool is_alias = node.as<Reshape>() != nullptr || node.as<View>() != nullptr;
  for (size_t i = 0; i < inputs.size() && (is_alias || !node.is_constant()); ++i) {
    if (inputs[i].from<View>() == nullptr) continue;
    if (is_alias || !takes_strides(node, i)) inputs[i] = dense(inputs[i]);
  }
  const Values results = builder.graph().copy(node, std::move(inputs));
  for (size_t i = 0; i < results.size(); ++i) builder.bind(node.output(i), results[i]);
}

}  // namespace

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  }
  return strides;
}

Graph make_views(const Graph& graph, TakesStrides takes_strides) {
  Rebuilder builder(graph);
  for (const Node* node : graph.nodes()) {
    builder.graph().set_origin(node->origin());
    const Value x = builder.mapped(node->input(0));
    if (std::optional<View> view = as_view(*node, x)) {
      builder.bind(node->output(), emit_view(std::move(*view), x));
    } else {
      copy_with_suitable_operands(*node, takes_strides, builder);
    }
  }
  // A result that is part of a tensor is copied too, or it would keep the whole alive.
  Values outputs = builder.mapped(graph.outputs());
  for (Value& output : outputs) {
    const auto* view = output.from<View>();
    if (view == nullptr) continue;
    const bool whole = is_dense(*view, builder.graph()) && view->offset.is(0) &&
                       output.type().count() == output.operand(0).type().count();
    builder.graph().set_origin(output.node().origin());
    if (!whole) output = emit(Copy{}, {output});
  }
  builder.graph().finish(std::move(outputs));
  return std::move(builder.graph());
}

}  // namespace azl
