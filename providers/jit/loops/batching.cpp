#include "jit/loops/batching.h"

#include <algorithm>
#include <unordered_map>

#include "jit/loops/variance.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/quantized_products.h"
#include "ops/region.h"
#include "passes/rewrite.h"

namespace azl::jit {
namespace {

// With this many rows, one trip's product already repays reading the weights.
constexpr int64_t kEnoughRows = 64;

class Batching {
 public:
  Batching(size_t state_count, Dim trips) : variance_(state_count), trips_(std::move(trips)) {}

  Value replacement(const Node& node) {
    if (node.as<MatMul>() == nullptr && node.as<IntegerMatMul>() == nullptr) return {};
    const Value left = node.input(0);
    const auto is_fixed = [&](Value operand) { return !variance_.varies(operand); };
    if (node.input(1).rank() != 2 || is_fixed(left) ||
        !std::ranges::all_of(ValueSpan(node.inputs()).subspan(1), is_fixed) ||
        product(DimSpan(left.shape()).first(left.rank() - 1)).lowest() >= kEnoughRows) {
      return {};
    }
    if (sequence_of(left)) return batched(node.op_ref(), node.inputs());
    const bool may_split = node.as<MatMul>() != nullptr && left.dtype() == DType::kFloat32;
    return may_split ? split(left, node.input(1)) : Value();
  }

 private:
  Value batched(const OpRef& op, Values operands) {
    Graph& graph = operands[0].graph();
    operands[0] = sequence_of(operands[0]);
    return gather(graph.add(op, std::move(operands))[0], graph.inputs()[0], 0);
  }

  // Cells often join the input and the state, and multiply once.
  Value split(Value left, Value right) {
    const auto* joined = left.from<Concat>();
    if (joined == nullptr || joined->axis != left.rank() - 1) return {};
    const Values& parts = left.node().inputs();
    if (std::ranges::none_of(parts, [&](Value part) { return bool(sequence_of(part)); })) return {};
    Value sum;
    Dim first = 0;
    for (const Value part : parts) {
      const Value rows = slice(right, 0, first, part.dim(-1));
      const Value term =
          sequence_of(part) ? batched(make_op(MatMul{}), {part, rows}) : matmul(part, rows);
      sum = sum ? sum + term : term;
      first = first + part.dim(-1);
    }
    return sum;
  }

  // What a varying value is on every trip, along a new first axis. Null if the state enters it.
  Value sequence_of(Value value) {
    if (!variance_.varies(value)) return {};
    if (!sequences_.contains(value)) sequences_.emplace(value, make_sequence(value));
    return sequences_.at(value);
  }

  Value make_sequence(Value value) {
    const Node& node = value.node();
    if (fits_in_region(node)) return elementwise_sequence(node);
    if (const auto* op = node.as<Gather>()) {
      const Value data = node.input(0);
      const bool takes_each = node.input(1) == node.graph().inputs()[0] &&
                              !variance_.varies(data) &&
                              node.graph().same(data.dim(op->axis), trips_);
      return takes_each ? move_axis(data, op->axis, 0) : Value();
    }
    const Value source = node.inputs().size() == 1 ? sequence_of(node.input(0)) : Value();
    if (!source) return {};
    if (node.as<Reshape>() != nullptr) return reshape(source, with_trips(value.shape()));
    if (const auto* op = node.as<Slice>()) {
      return slice(source, op->axis + 1, op->start, op->size, op->step);
    }
    const auto* op = node.as<Transpose>();
    if (op == nullptr) return {};
    Ints permutation = {0};
    for (const int64_t axis : op->permutation) permutation.push_back(axis + 1);
    return transpose(source, std::move(permutation));
  }

  Value elementwise_sequence(const Node& node) {
    Values operands = node.inputs();
    for (Value& operand : operands) {
      if (!variance_.varies(operand)) continue;
      const Value sequence = sequence_of(operand);
      if (!sequence) return {};
      Shape shape = operand.shape();
      shape.insert(shape.begin(), node.output().rank() - operand.rank(), 1);
      operand = reshape(sequence, with_trips(std::move(shape)));
    }
    return node.graph().add(node.op_ref(), std::move(operands))[0];
  }

  Shape with_trips(Shape shape) const {
    shape.insert(shape.begin(), trips_);
    return shape;
  }

  Variance variance_;
  Dim trips_;
  std::unordered_map<Value, Value, ValueHash> sequences_;
};

}  // namespace

Graph batch_products(const Graph& body, size_t state_count, const Dim& trips) {
  Batching batching(state_count, trips);
  return rewrite(body, [&](const Node& node) { return replace_with(batching.replacement(node)); });
}

}  // namespace azl::jit
