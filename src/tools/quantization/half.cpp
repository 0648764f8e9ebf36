// Float16 and bfloat16. Weights are stored in them and cast where they are used. On request the
// products compute in them too, as does the safe work that follows; sums over an axis, powers, and
// whatever meets a float32 tensor (such as a mask) stay in float32.

#include <algorithm>

#include "tensor/convert.h"
#include "tools/quantization/codes.h"
#include "tools/quantization/opset.h"
#include "tools/quantization/quantizer.h"

namespace azl::tools {
namespace {

struct HalfOperator {
  std::string_view op_type;
  size_t float_inputs;  // How many leading inputs have the type of the results.
  int64_t bfloat16_since = 13;
  bool is_product = false;
};

constexpr size_t kAll = SIZE_MAX;

constexpr HalfOperator kOperators[] = {
    {"MatMul", kAll, 13, true},
    {"Gemm", kAll, 13, true},
    {"Conv", kAll, 22, true},
    {"ConvTranspose", kAll, 22, true},
    {"Add", kAll},
    {"Mul", kAll},
    {"Div", kAll},
    {"Neg", 1},
    {"Relu", 1},
    {"LeakyRelu", 1, 16},
    {"Clip", kAll},
    {"Sigmoid", 1},
    {"Tanh", 1},
    {"Erf", 1},
    {"Gelu", 1},
    {"HardSigmoid", 1, 22},
    {"HardSwish", 1, 22},
    {"Softmax", 1},
    {"MaxPool", 1, 22},
    {"AveragePool", 1, 22},
    {"GlobalAveragePool", 1, 22},
    {"Concat", kAll},
    {"Split", 1},
    {"Slice", 1},
    {"Reshape", 1},
    {"Flatten", 1},
    {"Transpose", 1},
    {"Squeeze", 1},
    {"Unsqueeze", 1},
};

class HalfConverter {
 public:
  HalfConverter(DType half, int64_t opset, bool activations)
      : half_(half), opset_(opset), activations_(activations) {}

  bool rewrite(GraphEditor& graph, const onnx::Node& node) {
    if (activations_ && graph.is_main_graph() && compute_in_half(graph, node)) return true;
    return is_operator(node, "Gather") ? look_up_in_half(graph, node) : store_in_half(graph, node);
  }

 private:
  // A float32 constant that neither overflows nor, as a whole, loses its digits to underflow.
  std::optional<Weight> convertible(const GraphEditor& graph, const std::string& name) const {
    std::optional<Weight> weight = graph.weight(name);
    if (!weight || weight->is_transposed || weight->stored.dtype() != DType::kFloat32)
      return std::nullopt;
    const float largest = largest_magnitude(weight->stored);
    const bool fits = half_ == DType::kFloat16
                          ? largest == 0 || (largest >= 0x1p-14F && largest <= 65504)
                          : largest <= 0x1.fep127F;
    return fits ? weight : std::nullopt;
  }

  // Vectors take little room, and may be such as frequencies or variances, which need their digits.
  std::optional<Weight> worth_storing(const GraphEditor& graph, const std::string& name) const {
    const std::optional<Weight> weight = graph.weight(name);
    const auto is_long = [](int64_t size) { return size > 1; };
    if (!weight || std::ranges::count_if(weight->stored.dims(), is_long) < 2) return std::nullopt;
    return convertible(graph, name);
  }

  std::string stored(GraphEditor& graph, const Weight& weight) const {
    return graph.add_parts(weight, "half", [&]() -> Parts {
      return {{formatted("_{}", half_), convert(weight.stored, half_)}};
    })[0];
  }

  static std::string cast_once(GraphEditor& graph, const std::string& x, DType to) {
    return graph.once("cast " + x, [&] { return std::vector{graph.add_cast(x, to)}; })[0];
  }

  // Other nodes look through Identity. The scales of codes are left exact.
  bool store_in_half(GraphEditor& graph, const onnx::Node& node) const {
    const bool takes_scales =
        node.op_type.find("uantize") != std::string::npos || node.op_type == "MatMulNBits";
    if (takes_scales || is_operator(node, "Identity")) return false;
    onnx::Node changed = node;
    for (std::string& input : changed.inputs) {
      const std::optional<Weight> weight = worth_storing(graph, input);
      if (weight) input = cast_once(graph, stored(graph, *weight), DType::kFloat32);
    }
    if (changed.inputs == node.inputs) return false;
    graph.add(std::move(changed));
    return true;
  }

  // Only the rows that are looked up are cast.
  bool look_up_in_half(GraphEditor& graph, const onnx::Node& node) const {
    const std::optional<Weight> table = worth_storing(graph, input_of(node, 0));
    if (!table) return false;
    onnx::Node lookup = node;
    lookup.inputs[0] = stored(graph, *table);
    lookup.outputs = {graph.fresh_name(formatted("{}_{}", node.outputs[0], half_))};
    graph.add(lookup);
    graph.add_cast(lookup.outputs[0], DType::kFloat32);
    graph.stand_for(node);
    return true;
  }

  // A product needs one operand that is known to be float32, and casts any other.
  bool gains_by_half(const GraphEditor& graph, std::span<const std::string> inputs,
                     bool is_product) const {
    bool has_reason = false;
    for (const std::string& input : inputs) {
      if (halves_.contains(input)) {
        has_reason = true;
      } else if (const std::optional<Weight> weight = graph.weight(input)) {
        if (!convertible(graph, weight->name)) return false;
        has_reason = has_reason || (is_product && worth_storing(graph, weight->name));
      } else if (!input.empty() && !is_product) {
        return false;
      }
    }
    return has_reason;
  }

  std::string as_half(GraphEditor& graph, const std::string& x) const {
    if (const auto found = halves_.find(x); found != halves_.end()) return found->second;
    const std::optional<Weight> weight = graph.weight(x);
    if (!weight) return cast_once(graph, x, half_);
    const std::string name = stored(graph, {weight->name, weight->stored});
    return weight->is_transposed ? graph.add("Transpose", {name}, name + "_transposed") : name;
  }

  // Each result is also cast back under its old name, for the users that stay in float32.
  bool compute_in_half(GraphEditor& graph, const onnx::Node& node) {
    const auto* row = std::ranges::find(kOperators, node.op_type, &HalfOperator::op_type);
    if (row == std::end(kOperators) || !node.domain.empty()) return false;
    if (half_ == DType::kBfloat16 && opset_ < row->bfloat16_since) return false;
    if (node.outputs.size() > 1 && node.op_type != "Split") return false;
    onnx::Node changed = node;
    const std::span inputs(changed.inputs.data(), std::min(row->float_inputs, node.inputs.size()));
    if (!gains_by_half(graph, inputs, row->is_product)) return false;
    for (std::string& input : inputs) input = input.empty() ? input : as_half(graph, input);
    for (std::string& output : changed.outputs)
      output = graph.fresh_name(formatted("{}_{}", output, half_));
    graph.add(changed);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      halves_[node.outputs[i]] = changed.outputs[i];
      graph.add_cast(changed.outputs[i], DType::kFloat32);
      graph.stand_for({.outputs = {node.outputs[i]}});
    }
    return true;
  }

  DType half_;
  int64_t opset_;
  bool activations_;
  std::unordered_map<std::string, std::string> halves_;  // By the name of the float32 value.
};

}  // namespace

Changes convert_to_half(onnx::Model& model, DType half, const QuantizeOptions& options,
                        GraphEditor::Progress progress) {
  require_opset(model, half == DType::kBfloat16 ? 13 : 7);
  HalfConverter converter(half, opset_of(model), options.activations);
  const auto rule = [&](GraphEditor& graph, const onnx::Node& node) {
    return converter.rewrite(graph, node);
  };
  return apply_rule(model, options, rule, progress);
}

}  // namespace azl::tools
