// The shape rules and identities of the operators that rearrange elements.
#include "ops/movement.h"

#include <algorithm>

#include "ir/basic_ops.h"
#include "ir/constants.h"

namespace azl {
namespace {

Shape permuted(const Shape& shape, const Ints& permutation) {
  Shape result;
  for (const int64_t axis : permutation) result.push_back(shape[axis]);
  return result;
}

Shape gathered_shape(Value data, Value indices, int axis) {
  Shape shape = data.shape();
  shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin(), indices.shape().end());
  return shape;
}

}  // namespace

Types Reshape::infer(Graph& graph, ValueSpan inputs) const {
  const Value x = inputs[0];
  graph.require_equal(x.type().count(), product(shape), "cannot reshape {} to {}", x, shape);
  return {{x.dtype(), shape}};
}

Value Reshape::simplify(Graph& graph, ValueSpan inputs) const {
  const Value x = inputs[0];
  if (graph.same(x.shape(), shape)) return x;
  if (x.from<Reshape>() != nullptr) return reshape(x.operand(0), shape);
  if (!is_static(shape)) return {};
  if (const auto* literal = x.from<Constant>()) {
    return constant(graph, literal->tensor.reshaped(static_values(shape)));
  }
  if (const auto* sizes = x.from<DimTensor>()) {
    return dim_tensor(graph, sizes->elements, static_values(shape), sizes->dtype);
  }
  return {};
}

Types Transpose::infer(Graph& /*graph*/, ValueSpan inputs) const {
  const Value x = inputs[0];
  Ints sorted = permutation;
  std::sort(sorted.begin(), sorted.end());
  bool valid = static_cast<int>(sorted.size()) == x.rank();
  for (int axis = 0; valid && axis < x.rank(); ++axis) valid = sorted[axis] == axis;
  if (!valid) fail("{} is not a permutation of the axes of {}", permutation, x);
  return {{x.dtype(), permuted(x.shape(), permutation)}};
}

Value Transpose::simplify(Graph& /*graph*/, ValueSpan inputs) const {
  const Value x = inputs[0];
  if (std::is_sorted(permutation.begin(), permutation.end())) return x;
  const auto* inner = x.from<Transpose>();
  if (inner == nullptr) return {};
  Ints combined;
  for (const int64_t axis : permutation) combined.push_back(inner->permutation[axis]);
  return transpose(x.operand(0), std::move(combined));
}

Types Slice::infer(Graph& graph, ValueSpan inputs) const {
  const Value x = inputs[0];
  const Dim& length = x.dim(axis);
  const Dim last = start + (size - 1) * step;
  const Dim outside = max(max(is_less(start, 0), is_less(last, 0)),
                          max(is_less(length, start + 1), is_less(length, last + 1)));
  graph.require_equal(min(outside, is_less(0, size)), 0,
                      "cannot take {} elements from position {} of axis {} of {}", size, start,
                      axis, x);
  Type type = x.type();
  type.shape[axis] = size;
  return {type};
}

Value Slice::simplify(Graph& graph, ValueSpan inputs) const {
  const bool whole = start.is(0) && step.is(1) && graph.same(size, inputs[0].dim(axis));
  return whole ? inputs[0] : Value();
}

std::string Slice::describe() const {
  return formatted("axis {} start {} step {}", axis, start, step);
}

Types Broadcast::infer(Graph& graph, ValueSpan inputs) const {
  const Value x = inputs[0];
  constexpr std::string_view kPattern = "cannot broadcast {} to {}";
  if (x.shape().size() > shape.size()) fail(kPattern, x, shape);
  for (int back = 1; back <= x.rank(); ++back) {
    const Dim& wanted = shape[shape.size() - back];
    if (graph.same(x.dim(-back), wanted)) continue;
    graph.require_equal(broadcast(x.dim(-back), wanted), wanted, kPattern, x, shape);
  }
  return {{x.dtype(), shape}};
}

Value Broadcast::simplify(Graph& graph, ValueSpan inputs) const {
  const Value x = inputs[0];
  if (x.from<Broadcast>() != nullptr) return broadcast_to(x.operand(0), shape);
  Shape padded(shape.size() - x.shape().size(), 1);
  padded.insert(padded.end(), x.shape().begin(), x.shape().end());
  return graph.same(padded, shape) ? reshape(x, shape) : Value();
}

Types Concat::infer(Graph& graph, ValueSpan inputs) const {
  constexpr std::string_view kPattern = "cannot join {} and {} along axis {}";
  const Value first = inputs[0];
  Type type = first.type();
  for (const Value part : inputs.subspan(1)) {
    if (part.dtype() != type.dtype || part.rank() != type.rank()) fail(kPattern, first, part, axis);
    for (int i = 0; i < type.rank(); ++i) {
      Dim& size = type.shape[i];
      if (i == axis) {
        size = size + part.dim(i);
        continue;
      }
      graph.require_equal(size, part.dim(i), kPattern, first, part, axis);
      if (part.dim(i).complexity() < size.complexity()) size = part.dim(i);
    }
  }
  return {type};
}

Value Concat::simplify(Graph& /*graph*/, ValueSpan inputs) const {
  Values parts(inputs.begin(), inputs.end());
  std::erase_if(parts, [&](Value part) { return part.dim(axis).is(0); });
  if (parts.size() <= 1) return parts.empty() ? inputs[0] : parts[0];
  return parts.size() < inputs.size() ? concat(std::move(parts), axis) : Value();
}

Types Gather::infer(Graph& /*graph*/, ValueSpan inputs) const {
  const Value indices = inputs[1];
  if (indices.dtype() != DType::kInt32 && indices.dtype() != DType::kInt64) {
    fail("the indices are {}, not int32 or int64", indices);
  }
  return {{inputs[0].dtype(), gathered_shape(inputs[0], indices, axis)}};
}

// One known index is a slice, which costs nothing in front of most kernels.
Value Gather::simplify(Graph& graph, ValueSpan inputs) const {
  const Value data = inputs[0];
  const std::optional<Shape> indices = symbolic_value(inputs[1]);
  if (!indices || indices->size() != 1 || is_sub_byte(data.dtype())) return {};
  const Dim& index = indices->front();
  const Dim& length = data.dim(axis);
  constexpr std::string_view kPattern = "index {} is out of range for axis {} of {}";
  if (index.lowest() > kMostSize || index.highest() < -kMostSize) fail(kPattern, index, axis, data);
  graph.require_at_least(index, -length, kPattern, index, axis, data);
  graph.require_at_least(length, index + 1, kPattern, index, axis, data);
  const Value picked = slice(data, axis, index + is_less(index, 0) * length, 1);
  return reshape(picked, gathered_shape(data, inputs[1], axis));
}

}  // namespace azl
