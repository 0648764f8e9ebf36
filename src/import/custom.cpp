#include "import/custom.h"

#include "ops/custom.h"

namespace azl::import {
namespace {

Tensor attribute_tensor(const onnx::Attribute& attribute) {
  using enum onnx::Attribute::Kind;
  switch (attribute.kind) {
    case kFloat:
      return Tensor::scalar(attribute.floats[0]);
    case kInt:
      return Tensor::scalar(attribute.ints[0]);
    case kString:
      return Tensor::from_strings({}, attribute.strings);
    case kTensor:
      return attribute.tensors[0].clone();
    case kFloats:
      return Tensor::of({std::ssize(attribute.floats)}, attribute.floats);
    case kInts:
      return Tensor::from_bytes(DType::kInt64, {std::ssize(attribute.ints)}, attribute.ints.data());
    case kStrings:
      return Tensor::from_strings({std::ssize(attribute.strings)}, attribute.strings);
    default:
      fail(ErrorCode::kUnsupported,
           "a custom operator's attribute \"{}\" must be numbers, strings or one tensor",
           attribute.name);
  }
}

}  // namespace

Values import_custom(const Scope& scope, const onnx::Node& node,
                     std::shared_ptr<const CustomOperator> function, Values inputs) {
  auto attributes = std::make_shared<CustomAttributes>();
  for (const onnx::Attribute& written : node.attributes) {
    if (const onnx::Attribute* attribute = scope.find_attribute(node, written.name)) {
      attributes->emplace_back(written.name, attribute_tensor(*attribute));
    }
  }
  const Custom custom{std::move(function), std::move(attributes), node.outputs.size()};
  return scope.graph().add(make_op(custom), std::move(inputs));
}

}  // namespace azl::import
