// Dynamic quantisation, in the pattern that ONNX Runtime writes and fuses.

#include "tools/quantization/opset.h"
#include "tools/quantization/products.h"

namespace azl::tools {
namespace {

// The codes, their scale and their zero point.
std::vector<std::string> quantized_input(GraphEditor& graph, const std::string& x, DType dtype) {
  return graph.once("dynamic " + x, [&] {
    const onnx::Node node = {
        .name = graph.fresh_name(x + "_quantize"),
        .op_type = "DynamicQuantizeLinear",
        .inputs = {dtype == DType::kFloat32 ? x : graph.add_cast(x, DType::kFloat32)},
        .outputs = {graph.fresh_name(x + "_quantized"), graph.fresh_name(x + "_scale"),
                    graph.fresh_name(x + "_zero_point")}};
    graph.add(node);
    return node.outputs;
  });
}

// ONNX Runtime long had ConvInteger only for unsigned weights.
Parts convolution_parts(const Product& product, const Codes& bytes) {
  constexpr uint8_t kZero = 128;
  const Tensor codes(DType::kUint8, bytes.codes.dims(), bytes.codes.data(), bytes.codes.storage());
  for (uint8_t& code : codes.values<uint8_t>()) code += kZero;
  const bool is_single = bytes.scales.rank() == 0;
  return {{"_quantized", codes},
          {"_scale", is_single ? bytes.scales : bytes.scales.reshaped(product.column_shape())},
          {"_zero_point", Tensor::scalar(kZero)}};
}

std::vector<std::string> quantized_weights(GraphEditor& graph, const Product& product,
                                           const QuantizeOptions& options) {
  return graph.add_parts(
      product.weight, formatted("dynamic {}", product.column_axis), [&]() -> Parts {
        const Codes bytes = product.byte_codes(options);
        if (product.is_convolution) return convolution_parts(product, bytes);
        return {
            {"_quantized", product.column_axis == 0 ? transposed_bytes(bytes.codes) : bytes.codes},
            {"_scale", bytes.scales},
            {"_zero_point", Tensor::scalar<int8_t>(0)}};
      });
}

}  // namespace

// A depthwise convolution has few weights, and loses the most accuracy.
bool multiply_dynamically(GraphEditor& graph, const onnx::Node& node,
                          const QuantizeOptions& options) {
  const std::optional<Product> product = Product::of(graph, node);
  if (!product || product->is_depthwise) return false;
  const std::vector<std::string> x = quantized_input(graph, node.inputs[0], product->dtype());
  const std::vector<std::string> weights = quantized_weights(graph, *product, options);
  const std::string& output = node.outputs[0];

  onnx::Node sums = node;
  sums.op_type = product->is_convolution ? "ConvInteger" : "MatMulInteger";
  sums.inputs = {x[0], weights[0], x[2], weights[2]};
  sums.outputs = {graph.fresh_name(output + "_sums")};
  if (!product->is_convolution) sums.attributes.clear();
  graph.add(sums);
  const std::string floats = graph.add_cast(sums.outputs[0], DType::kFloat32);
  const std::string scale = graph.add("Mul", {x[1], weights[1]}, output + "_sums_scale");
  std::string result = graph.add("Mul", {floats, scale}, output + "_product");
  if (product->dtype() != DType::kFloat32) result = graph.add_cast(result, product->dtype());
  finish_product(graph, node, *product, result);
  return true;
}

Changes quantize_dynamically(onnx::Model& model, const QuantizeOptions& options,
                             GraphEditor::Progress progress) {
  require_opset(model, 11);
  const auto rule = [&](GraphEditor& graph, const onnx::Node& node) {
    return multiply_dynamically(graph, node, options) || store_as_bytes(graph, node);
  };
  return apply_rule(model, options, rule, progress);
}

}  // namespace azl::tools
