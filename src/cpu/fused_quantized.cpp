#include "cpu/fused_quantized.h"

#include "cpu/epilogue.h"
#include "cpu/ops/quantized/patches.h"
#include "ops/elementwise.h"

namespace azl::cpu {
namespace {

std::string with_activation(std::string text, const kernels::Activation& activation) {
  const std::string name = describe(activation);
  return name.empty() ? text : text + " " + name;
}

bool is_fast_matmul(const Node& node) {
  const Value left = node.input(0);
  const Value right = node.input(1);
  const Value right_zero = node.input(3);
  const auto batch = [](Value x) { return DimSpan(x.shape()).first(x.rank() - 2); };
  const bool is_per_column =
      right_zero.rank() == 1 && node.graph().same(right_zero.dim(0), right.dim(-1));
  return node.input(2).rank() == 0 && (right_zero.rank() == 0 || is_per_column) &&
         (right.rank() == 2 || node.graph().same(batch(left), batch(right)));
}

}  // namespace

FusedIntegerProduct FusedIntegerProduct::of(const Node& node) {
  if (const auto* op = node.as<IntegerConv>()) return {op->conv};
  if (node.as<IntegerMatMul>() != nullptr) return {};
  return *node.as<FusedIntegerProduct>();
}

Types FusedIntegerProduct::infer(Graph& graph, ValueSpan inputs) const {
  Types types =
      conv ? IntegerConv{*conv}.infer(graph, inputs) : IntegerMatMul{}.infer(graph, inputs);
  const auto has = [&](size_t i) { return i < inputs.size() && inputs[i]; };
  if (requantization) {
    const kernels::Requantization& last = has(kAddend) ? sum_requantization : *requantization;
    types[0].dtype = last.to.is_signed ? DType::kInt8 : DType::kUint8;
  } else if (has(kMultipliers)) {
    types[0].dtype = DType::kFloat32;
  }
  return types;
}

std::string FusedIntegerProduct::describe() const {
  return with_activation(conv ? conv->describe() : "matmul", activation);
}

Types QuantizedDepthwise::infer(Graph& graph, ValueSpan inputs) const {
  // Conv's rule wants operands of one type. Nothing uses the stand-in, so it is dropped.
  Types types = conv.infer(graph, Values{cast(inputs[0], DType::kFloat32), inputs[1]});
  types[0].dtype = to.to.is_signed ? DType::kInt8 : DType::kUint8;
  return types;
}

FusedBlockMatMul FusedBlockMatMul::of(const Node& node) {
  if (const auto* op = node.as<BlockMatMul>()) return {*op};
  return *node.as<FusedBlockMatMul>();
}

std::string FusedBlockMatMul::describe() const {
  return with_activation(product.describe(), activation);
}

// A depthwise convolution would fill one lane of each vector.
bool is_fast_integer_product(const Node& node) {
  if (node.as<IntegerMatMul>() != nullptr) return is_fast_matmul(node);
  const auto* op = node.as<IntegerConv>();
  return op != nullptr && op->conv.window.rank() <= Patches::kAxes &&
         (op->conv.groups == 1 || !node.input(1).dim(1).is(1));
}

bool is_fast_block_product(const Node& node) {
  const auto is_known = [&](size_t i) { return !node.input(i) || node.input(i).is_constant(); };
  return node.as<BlockMatMul>() != nullptr && is_known(1) && is_known(2) && is_known(3) &&
         node.input(0).dim(-1).is_static() && !node.input(1).type().count().is(0);
}

}  // namespace azl::cpu
