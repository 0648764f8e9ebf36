// Weights in blocks of 4-bit codes.

#include "tensor/convert.h"
#include "tools/quantization/opset.h"
#include "tools/quantization/products.h"

namespace azl::tools {
namespace {

constexpr std::string_view kDomain = "com.microsoft";

// A short column is mostly padding.
bool gets_smaller(const Product& product, int64_t block_size) {
  const int64_t block_bytes = block_size / 2 + byte_size(product.dtype());
  return ceil_div(product.depth(), block_size) * block_bytes <
         byte_size(product.dtype(), product.depth());
}

bool multiply_by_blocks(GraphEditor& graph, const onnx::Node& node,
                        const QuantizeOptions& options) {
  if (is_operator(node, "Conv")) return false;
  const std::optional<Product> product = Product::of(graph, node);
  if (!product || !gets_smaller(*product, options.block_size)) return false;
  const std::vector<std::string> weights = graph.add_parts(
      product->weight, formatted("blocks {}", product->column_axis), [&]() -> Parts {
        const Codes blocks = four_bit_codes(product->weight.stored, product->column_axis,
                                            options.block_size, options.threads);
        return {{"_quantized", blocks.codes}, {"_scale", convert(blocks.scales, product->dtype())}};
      });

  onnx::Node blocked = node;
  blocked.op_type = "MatMulNBits";
  blocked.domain = kDomain;
  blocked.inputs = {node.inputs[0], weights[0], weights[1]};
  blocked.outputs = {graph.fresh_name(node.outputs[0] + "_product")};
  blocked.attributes = {
      onnx::int_attribute("K", product->depth()), onnx::int_attribute("N", product->columns()),
      onnx::int_attribute("bits", 4), onnx::int_attribute("block_size", options.block_size),
      onnx::int_attribute("accuracy_level", options.accuracy_level)};
  graph.add(blocked);
  finish_product(graph, node, *product, blocked.outputs[0]);
  return true;
}

}  // namespace

Changes quantize_to_four_bits(onnx::Model& model, const QuantizeOptions& options,
                              GraphEditor::Progress progress) {
  require_opset(model, 7);
  bool uses_domain = false;
  const auto rule = [&](GraphEditor& graph, const onnx::Node& node) {
    if (!multiply_by_blocks(graph, node, options)) return store_as_bytes(graph, node);
    uses_domain = true;
    return true;
  };
  Changes changes = apply_rule(model, options, rule, progress);
  if (uses_domain && opset_of(model, kDomain) == 0)
    model.opsets.push_back({std::string(kDomain), 1});
  return changes;
}

}  // namespace azl::tools
