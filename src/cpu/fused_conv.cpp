#include "cpu/fused_conv.h"

#include "cpu/epilogue.h"
#include "kernels/convolution.h"

namespace azl::cpu {

FusedConv FusedConv::of(const Node& node) {
  if (const Conv* op = node.as<Conv>()) return {op->window, op->groups};
  if (const ConvTranspose* op = node.as<ConvTranspose>()) return {op->window, op->groups, true};
  return *node.as<FusedConv>();
}

Types FusedConv::infer(Graph& graph, ValueSpan inputs) const {
  if (transposed) return ConvTranspose{window, groups}.infer(graph, inputs);
  return Conv{window, groups}.infer(graph, inputs);
}

std::string FusedConv::describe() const {
  std::string text = Conv{window, groups}.describe();
  if (transposed) text += " transposed";
  if (const std::string name = cpu::describe(activation); !name.empty()) text += " " + name;
  return text;
}

Types StagedConv::infer(Graph& /*graph*/, ValueSpan inputs) const {
  Type type = inputs[0].type();
  type.shape.back() = inputs[1].dim(0);
  return {type};
}

std::string StagedConv::describe() const {
  const std::string name = cpu::describe(input_activation);
  return name.empty() ? conv.describe() : formatted("{}; {}", name, conv.describe());
}

Types ConvChain::infer(Graph& /*graph*/, ValueSpan /*inputs*/) const {
  return {{DType::kFloat32, stages.back().result}};
}

Shape ConvChain::parameters() const {
  Shape values;
  for (const Stage& stage : stages) {
    for (int i = 0; i < stage.conv.window.rank(); ++i) {
      values.push_back(stage.conv.window.axes[i].before);
      values.push_back(stage.result[i + 1]);
    }
  }
  return values;
}

std::string ConvChain::describe() const {
  std::string text;
  for (const Stage& stage : stages) text += (text.empty() ? "" : "; ") + stage.conv.describe();
  return text;
}

bool is_fast_convolution(const Node& node) {
  if (!node.as<Conv>() && !node.as<ConvTranspose>() && !node.as<FusedConv>()) return false;
  const Value x = node.input(0);
  return compute_type(x.dtype()) == DType::kFloat32 && x.rank() - 2 <= kernels::kConvAxes;
}

}  // namespace azl::cpu
