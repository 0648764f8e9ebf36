#include "tools/quantization/opset.h"

#include <algorithm>

#include "tensor/convert.h"
#include "tools/quantization/editor.h"
#include "tools/shapes.h"

namespace azl::tools {
namespace {

using onnx::Attribute;

constexpr int64_t kOldestOpset = 7;
constexpr int64_t kTargetOpset = 13;
constexpr int64_t kTargetIrVersion = 7;

// An attribute that became an input.
struct Move {
  std::string_view op_type;
  int64_t since;
  std::string_view attribute;
  size_t input;
};

constexpr Move kMoves[] = {
    {"Upsample", 9, "scales", 1}, {"Slice", 10, "starts", 1},   {"Slice", 10, "ends", 2},
    {"Slice", 10, "axes", 3},     {"TopK", 10, "k", 1},         {"Clip", 11, "min", 1},
    {"Clip", 11, "max", 2},       {"Pad", 11, "pads", 1},       {"Pad", 11, "value", 2},
    {"Dropout", 12, "ratio", 1},  {"ReduceSum", 13, "axes", 1}, {"Split", 13, "split", 1},
    {"Squeeze", 13, "axes", 1},   {"Unsqueeze", 13, "axes", 1},
};

std::string text_of(const onnx::Node& node, std::string_view attribute) {
  const Attribute* found = onnx::find_attribute(node, attribute);
  return found != nullptr && !found->strings.empty() ? found->strings[0] : "";
}

class Upgrader {
 public:
  explicit Upgrader(const onnx::Model& model)
      : from_(opset_of(model)), types_(infer_types(model)) {}

  void upgrade(GraphEditor& graph, onnx::Node node) const {
    refuse_if_lost(node);
    for (const Move& move : kMoves) {
      if (node.op_type == move.op_type && from_ < move.since) make_input(graph, node, move);
    }
    if (node.op_type == "BatchNormalization") remove_attribute(node, "spatial");
    if (node.op_type == "Scatter") node.op_type = "ScatterElements";
    if (node.op_type == "Upsample" || (node.op_type == "Resize" && from_ < 11)) {
      upgrade_resize(graph, node);
    }
    if (node.op_type.ends_with("Softmax") || node.op_type == "Hardmax") {
      return upgrade_softmax(graph, std::move(node));
    }
    graph.add(std::move(node));
  }

 private:
  void refuse_if_lost(const onnx::Node& node) const {
    const bool is_lost =
        (node.op_type == "Scan" && from_ < 9) ||
        (node.op_type == "BatchNormalization" && int_or(node, "spatial", 1) == 0) ||
        text_of(node, "coordinate_transformation_mode") == "tf_half_pixel_for_nn";
    if (!is_lost) return;
    fail(ErrorCode::kUnsupported, "{} \"{}\": this mode needs opset {}, which has no such node",
         node.op_type, node.name, kTargetOpset);
  }

  const Type* type_of(const GraphEditor& graph, const std::string& name) const {
    const auto found = types_.find(name);
    return graph.is_main_graph() && found != types_.end() ? &found->second : nullptr;
  }

  void make_input(GraphEditor& graph, onnx::Node& node, const Move& move) const {
    const Attribute* attribute = find_attribute(node, move.attribute);
    if (attribute == nullptr) return;
    Tensor value = Tensor::of({std::ssize(attribute->ints)}, attribute->ints);
    if (attribute->kind == Attribute::Kind::kFloats) {
      value = Tensor::of({std::ssize(attribute->floats)}, attribute->floats);
    } else if (attribute->kind == Attribute::Kind::kFloat) {
      const Type* type = type_of(graph, input_of(node, 0));
      value = convert(Tensor::scalar(attribute->floats[0]),
                      type != nullptr ? type->dtype : DType::kFloat32);
    }
    node.inputs.resize(std::max(node.inputs.size(), move.input + 1));
    node.inputs[move.input] =
        graph.add_constant(formatted("{}_{}", node.outputs[0], move.attribute), value);
    remove_attribute(node, move.attribute);
  }

  // The old nearest mode rounds up when it shrinks.
  static void upgrade_resize(const GraphEditor& graph, onnx::Node& node) {
    const std::optional<Weight> scales = graph.weight(input_of(node, 1));
    const bool shrinks = scales && std::ranges::any_of(to_vector<float>(scales->stored),
                                                       [](float scale) { return scale < 1; });
    node.op_type = "Resize";
    node.inputs = {input_of(node, 0), "", input_of(node, 1)};
    if (text_of(node, "mode") == "bilinear")
      set_attribute(node, onnx::string_attribute("mode", "linear"));
    set_attribute(node, onnx::string_attribute("coordinate_transformation_mode", "asymmetric"));
    set_attribute(node, onnx::string_attribute("nearest_mode", shrinks ? "ceil" : "floor"));
  }

  // The old ones take all the axes from `axis` on together.
  void upgrade_softmax(GraphEditor& graph, onnx::Node node) const {
    const onnx::Node original = node;
    const std::string x = input_of(node, 0);
    const int64_t axis = int_or(node, "axis", 1);
    const Type* type = type_of(graph, x);
    set_attribute(node, onnx::int_attribute("axis", -1));
    if (axis == -1 || (type != nullptr && axis == type->rank() - 1))
      return graph.add(std::move(node));
    node.inputs = {graph.add("Flatten", {x}, x + "_rows", {onnx::int_attribute("axis", axis)})};
    node.outputs = {graph.fresh_name(original.outputs[0] + "_rows")};
    graph.add(node);
    graph.add("Reshape", {node.outputs[0], graph.add("Shape", {x}, x + "_shape")}, x + "_reshaped");
    graph.stand_for(original);
  }

  int64_t from_;
  InferredTypes types_;
};

}  // namespace

void require_opset(onnx::Model& model, int64_t needed) {
  const int64_t opset = opset_of(model);
  if (opset == 0 || opset >= needed) return;
  if (opset < kOldestOpset || !model.functions.empty()) {
    fail(ErrorCode::kUnsupported,
         "this mode needs opset {}, and the model has {}: upgrade it first "
         "with onnx.version_converter",
         needed, opset);
  }
  const Upgrader upgrader(model);
  const auto rule = [&](GraphEditor& graph, const onnx::Node& node) {
    if (node.domain.empty()) upgrader.upgrade(graph, node);
    return node.domain.empty();
  };
  GraphEditor::edit(model, rule, [](uint64_t, uint64_t) {});
  for (onnx::Opset& entry : model.opsets) {
    if (entry.domain.empty()) entry.version = kTargetOpset;
  }
  model.ir_version = std::max(model.ir_version, kTargetIrVersion);
}

}  // namespace azl::tools
