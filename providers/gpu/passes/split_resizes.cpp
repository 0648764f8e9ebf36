#include "gpu/passes/split_resizes.h"

#include "gpu/generator/generator.h"
#include "ir/constants.h"
#include "passes/rewrite.h"
#include "tensor/convert.h"

namespace azl::gpu {
namespace {

using Filter = Sampling::Filter;

// An antialiasing filter widens by 1 / scale, and the output has at most half an element more than
// the scale gives.
Dim tap_count(const Sampling& sampling, const Dim& inputs, const Dim& outputs) {
  if (sampling.filter == Filter::kNearest) return 1;
  const int64_t reach = sampling.filter == Filter::kLinear ? 1 : 2;
  if (!sampling.antialias) return 2 * reach;
  return 2 * max(ceil_div(2 * reach * inputs, max(2 * outputs - 1, 1)), reach);
}

// Whether each output stands exactly on the input of the same number.
bool is_unchanged(const ResizeTaps& op, ValueSpan operands, const Graph& graph) {
  const bool is_unscaled = !operands[0] && op.scale.value_or(1) == 1;
  return is_unscaled && !operands[1] && graph.same(op.inputs, op.outputs);
}

Value split(const Node& node, const Resize& resize) {
  const Value x = node.input(0);
  const Value scales = node.input(1);
  Resample resample = {.sampling = resize.sampling};
  Values operands = {x};
  for (size_t i = 0; i < resize.axes.size(); ++i) {
    const Dim& inputs = x.dim(static_cast<int>(resize.axes[i]));
    const Dim& outputs = node.output().dim(static_cast<int>(resize.axes[i]));
    const bool is_double = node.output().dtype() == DType::kFloat64;
    ResizeTaps op = {.sampling = resize.sampling,
                     .position = i,
                     .axis_count = resize.axes.size(),
                     .inputs = inputs,
                     .outputs = outputs,
                     .taps = tap_count(resize.sampling, inputs, outputs),
                     .weight_type = is_double ? DType::kFloat64 : DType::kFloat32};
    if (scales.is_constant()) op.scale = to_vector<double>(evaluate(scales))[i];
    const Values given = {op.scale ? Value() : scales, node.input(2)};
    if (is_unchanged(op, given, node.graph())) continue;
    const Values tables = node.graph().add(make_op(std::move(op)), given);
    operands.insert(operands.end(), tables.begin(), tables.end());
    resample.axes.push_back(resize.axes[i]);
  }
  return emit(std::move(resample), std::move(operands));
}

}  // namespace

Types Resample::infer(Graph& /*graph*/, ValueSpan inputs) const {
  Type type = {sampled_type(inputs[0].dtype(), sampling.filter), inputs[0].shape()};
  for (size_t i = 0; i < axes.size(); ++i) type.shape[axes[i]] = inputs[1 + 2 * i].dim(0);
  return {type};
}

Refusal refuse_resize(const Node& node, const Capabilities& device) {
  if (node.as<Resize>()->sampling.antialias && node.input(1) && node.input(2)) {
    return "the width of its filter depends on a cropped region";
  }
  // Constant scales become literals, so a device without float64 can do without that operand.
  for (const Value x : {node.input(0), node.input(1), node.input(2), node.output()}) {
    if (!x || (x == node.input(1) && x.is_constant())) continue;
    if (Refusal why = refuse_type(x.dtype(), device)) return why;
  }
  return {};
}

Graph split_resizes(const Graph& graph) {
  return rewrite(graph, [](const Node& node) {
    const Resize* resize = node.as<Resize>();
    return resize != nullptr ? Values{split(node, *resize)} : Values();
  });
}

}  // namespace azl::gpu
