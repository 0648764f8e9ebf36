// Static quantisation in QDQ form. A tensor is quantised only for the nodes that gain by it:
// products, and the sums and pools between convolutions. Any other user still reads its floats.

#include <algorithm>
#include <cmath>

#include "tensor/convert.h"
#include "tools/quantization/opset.h"
#include "tools/quantization/products.h"

namespace azl::tools {
namespace {

std::optional<Product> float32_product(const GraphEditor& graph, const onnx::Node& node) {
  std::optional<Product> product = Product::of(graph, node);
  return product && product->dtype() == DType::kFloat32 ? product : std::nullopt;
}

// Decides which nodes of the main graph read codes. A node is known by its first output.
class IntegerNodes {
 public:
  void consider(const GraphEditor& graph, const onnx::Node& node) {
    const std::string& output = node.outputs[0];
    const std::string x = input_of(node, 0);
    if (const std::optional<Product> product = float32_product(graph, node)) {
      if (product->is_depthwise) return;
      take(node, 1);
      if (product->is_convolution) may_be_codes_.insert(output);
    } else if (!may_be_codes_.contains(x)) {
      return;
    } else if (is_operator(node, "Relu") || is_operator(node, "Clip")) {
      may_be_codes_.insert(output);
    } else if (is_operator(node, "Add") && may_be_codes_.contains(input_of(node, 1))) {
      take(node, 2);
      may_be_codes_.insert(output);
    } else if (is_operator(node, "MaxPool") && node.outputs.size() == 1) {
      take(node, 1);
      may_be_codes_.insert(output);
      range_sources_[output] = range_source(x);
    }
  }

  // How many of a node's leading inputs are quantised.
  size_t coded_inputs(const onnx::Node& node) const {
    const auto found = coded_inputs_.find(node.outputs[0]);
    return found != coded_inputs_.end() ? found->second : 0;
  }

  // A pool's result has the coding of its input, so that it can pick among the codes.
  std::string range_source(const std::string& name) const {
    const auto found = range_sources_.find(name);
    return found != range_sources_.end() ? found->second : name;
  }

  std::vector<std::string> measured() const { return {measured_.begin(), measured_.end()}; }

 private:
  void take(const onnx::Node& node, size_t inputs) {
    coded_inputs_[node.outputs[0]] = inputs;
    for (size_t i = 0; i < inputs; ++i) measured_.insert(range_source(node.inputs[i]));
  }

  std::set<std::string> may_be_codes_;  // Those that an integer kernel could give directly.
  std::map<std::string, size_t> coded_inputs_;
  std::map<std::string, std::string> range_sources_;
  std::set<std::string> measured_;
};

struct Coding {
  explicit Coding(Range range) {
    constexpr double kLeastWidth = 1e-10;
    const double width = double{range.high} - range.low;
    if (width < kLeastWidth) return;
    scale = static_cast<float>(width / UINT8_MAX);
    zero = static_cast<uint8_t>(std::clamp<double>(std::round(-range.low / scale), 0, UINT8_MAX));
  }

  float scale = 1;
  uint8_t zero = 0;
};

std::string dequantized(GraphEditor& graph, const std::vector<std::string>& parts, int axis) {
  return graph.once("dequantized " + parts[0], [&]() -> std::vector<std::string> {
    return {graph.add("DequantizeLinear", parts, parts[0] + "_dequantize",
                      {onnx::int_attribute("axis", axis)})};
  })[0];
}

// The bias, if it is finite constants with one for each column, and is added as it is.
std::optional<std::vector<float>> plain_bias(const GraphEditor& graph, const onnx::Node& node,
                                             const Product& product) {
  const std::optional<Weight> bias = graph.weight(input_of(node, 2));
  const bool is_plain = bias && bias->stored.dims() == Ints{product.columns()} &&
                        float_or(node, "alpha", 1) == 1 && float_or(node, "beta", 1) == 1 &&
                        std::isfinite(largest_magnitude(bias->stored));
  return is_plain ? std::optional(to_vector<float>(bias->stored)) : std::nullopt;
}

void add_bias_parts(Parts& parts, std::span<const float> bias, const Tensor& weight_scales,
                    float input_scale) {
  std::vector<float> scales = to_vector<float>(weight_scales);
  for (float& scale : scales) scale *= input_scale;
  std::vector<int32_t> codes;
  for (size_t i = 0; i < bias.size(); ++i) {
    codes.push_back(
        static_cast<int32_t>(std::llround(double{bias[i]} / scales[i % scales.size()])));
  }
  parts.emplace_back("_bias_quantized", Tensor::of({std::ssize(codes)}, codes));
  parts.emplace_back("_bias_scale", Tensor::of(weight_scales.dims(), scales));
}

// The codes, scales and zero points of the weights, and then the codes and scales of any bias. The
// bias is counted in the steps of the sums, which are made coarse enough for it to fit an int32.
Parts product_parts(const Product& product, const std::optional<std::vector<float>>& bias,
                    float input_scale, const QuantizeOptions& options) {
  constexpr float kLargestBiasCode = 0x1p30F;
  std::vector<float> least_scales = bias.value_or(std::vector<float>());
  for (float& scale : least_scales) scale = std::abs(scale) / input_scale / kLargestBiasCode;
  const Codes bytes = product.byte_codes(options, least_scales);
  Parts parts = {
      {"_quantized", product.weight.is_transposed ? transposed_bytes(bytes.codes) : bytes.codes},
      {"_scale", bytes.scales},
      {"_zero_point", Tensor::zeros(DType::kInt8, bytes.scales.dims())}};
  if (bias) add_bias_parts(parts, *bias, bytes.scales, input_scale);
  return parts;
}

class StaticRewriter {
 public:
  StaticRewriter(const IntegerNodes& nodes, Ranges ranges, const QuantizeOptions& options)
      : nodes_(&nodes), ranges_(std::move(ranges)), options_(&options) {}

  // Nothing inside a subgraph can be calibrated.
  bool rewrite(GraphEditor& graph, const onnx::Node& node) const {
    if (store_as_bytes(graph, node)) return true;
    if (!graph.is_main_graph()) return multiply_dynamically(graph, node, *options_);
    const size_t coded_inputs = nodes_->coded_inputs(node);
    if (coded_inputs == 0) return false;
    onnx::Node changed = node;
    if (const std::optional<Product> product = float32_product(graph, node)) {
      quantize_weights(graph, changed, *product);
    }
    for (size_t i = 0; i < coded_inputs; ++i) changed.inputs[i] = round_trip(graph, node.inputs[i]);
    graph.add(std::move(changed));
    return true;
  }

 private:
  Coding coding_of(const std::string& name) const {
    return Coding(ranges_.at(nodes_->range_source(name)));
  }

  std::string round_trip(GraphEditor& graph, const std::string& x) const {
    const std::string source = nodes_->range_source(x);
    const std::vector<std::string> coding =
        graph.once("coding " + source, [&]() -> std::vector<std::string> {
          return {graph.add_constant(source + "_scale", Tensor::scalar(coding_of(x).scale)),
                  graph.add_constant(source + "_zero_point", Tensor::scalar(coding_of(x).zero))};
        });
    return graph.once("round trip " + x, [&]() -> std::vector<std::string> {
      const std::string codes =
          graph.add("QuantizeLinear", {x, coding[0], coding[1]}, x + "_quantized");
      return {graph.add("DequantizeLinear", {codes, coding[0], coding[1]}, x + "_dequantized")};
    })[0];
  }

  void quantize_weights(GraphEditor& graph, onnx::Node& node, const Product& product) const {
    const std::optional<std::vector<float>> bias = plain_bias(graph, node, product);
    const float input_scale = coding_of(node.inputs[0]).scale;
    const std::string form =
        formatted("static {} {}", product.column_axis, bias ? node.outputs[0] : "");
    const std::vector<std::string> parts = graph.add_parts(
        product.weight, form, [&] { return product_parts(product, bias, input_scale, *options_); });
    const int axis = product.weight.is_transposed ? 1 - product.column_axis : product.column_axis;
    node.inputs[1] = dequantized(graph, {parts[0], parts[1], parts[2]}, axis);
    if (bias) node.inputs[2] = dequantized(graph, {parts[3], parts[4]}, 0);
  }

  const IntegerNodes* nodes_;
  Ranges ranges_;
  const QuantizeOptions* options_;
};

}  // namespace

Changes quantize_statically(onnx::Model& model, const QuantizeOptions& options, Calibrate calibrate,
                            GraphEditor::Progress progress) {
  require_opset(model, 13);
  IntegerNodes nodes;
  const auto survey = [&](GraphEditor& graph, const onnx::Node& node) {
    if (graph.is_main_graph()) nodes.consider(graph, node);
    return false;
  };
  apply_rule(model, options, survey, [](uint64_t, uint64_t) {});
  const StaticRewriter rewriter(nodes, calibrate(nodes.measured()), options);
  const auto rule = [&](GraphEditor& graph, const onnx::Node& node) {
    return rewriter.rewrite(graph, node);
  };
  return apply_rule(model, options, rule, progress);
}

}  // namespace azl::tools
