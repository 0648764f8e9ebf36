// The ways of making a model smaller, each of which edits the ONNX model itself.
#pragma once

#include <map>
#include <set>
#include <string>

#include "base/threads.h"
#include "tools/quantization/editor.h"

namespace azl::tools {

struct QuantizeOptions {
  std::set<std::string> excluded_nodes;
  std::set<std::string> op_types;  // Empty means every kind that the mode can take.

  // For int8 weights.
  bool per_channel = true;
  bool reduce_range = false;

  // For 4-bit weights.
  int64_t block_size = 32;
  int64_t accuracy_level = 4;

  // For the half-precision types: whether nodes also compute in them.
  bool activations = false;

  Threads threads;

  bool allows(const onnx::Node& node) const;
};

// How many nodes of each operator were changed.
using Changes = std::map<std::string, int64_t>;

// The values of a tensor that its codes must cover.
struct Range {
  float low = 0;
  float high = 0;
};
using Ranges = std::map<std::string, Range>;
using Calibrate = FunctionRef<Ranges(const std::vector<std::string>& names)>;

// Int8 weights, with each product's input quantised as the model runs.
Changes quantize_dynamically(onnx::Model& model, const QuantizeOptions& options,
                             GraphEditor::Progress progress);

// Int8 weights and uint8 inputs, as QuantizeLinear and DequantizeLinear around the same nodes.
Changes quantize_statically(onnx::Model& model, const QuantizeOptions& options, Calibrate calibrate,
                            GraphEditor::Progress progress);

// The weights of matrix products in blocks of 4-bit codes, as com.microsoft's MatMulNBits.
Changes quantize_to_four_bits(onnx::Model& model, const QuantizeOptions& options,
                              GraphEditor::Progress progress);

// To float16 or bfloat16. The model's inputs and outputs keep their types.
Changes convert_to_half(onnx::Model& model, DType half, const QuantizeOptions& options,
                        GraphEditor::Progress progress);

// Applies `rule` to the nodes that the options allow, and counts those that it takes.
Changes apply_rule(onnx::Model& model, const QuantizeOptions& options, GraphEditor::Rule rule,
                   GraphEditor::Progress progress);

}  // namespace azl::tools
