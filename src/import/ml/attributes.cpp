#include "import/ml/attributes.h"

#include "tensor/convert.h"

namespace azl::import {
namespace {

Tensor as_list(const onnx::Attribute& attribute) {
  using Kind = onnx::Attribute::Kind;
  switch (attribute.kind) {
    case Kind::kFloat:
    case Kind::kFloats:
      return Tensor::of({std::ssize(attribute.floats)}, attribute.floats);
    case Kind::kInt:
    case Kind::kInts:
      return Tensor::of({std::ssize(attribute.ints)}, attribute.ints);
    case Kind::kString:
    case Kind::kStrings:
      return Tensor::from_strings({std::ssize(attribute.strings)}, attribute.strings);
    case Kind::kTensor:
      return attribute.tensors[0].aligned().reshaped({attribute.tensors[0].count()});
    default:
      fail("the attribute \"{}\" is not a list", attribute.name);
  }
}

}  // namespace

std::optional<Tensor> optional_list_attribute(const NodeContext& node, AttributeNames names) {
  std::optional<Tensor> empty;
  for (const std::string_view name : names) {
    const onnx::Attribute* attribute = node.find_attribute(name);
    if (attribute == nullptr || attribute->kind == onnx::Attribute::Kind::kUndefined) continue;
    Tensor list = as_list(*attribute);
    if (list.count() > 0) return list;
    if (!empty) empty = list;
  }
  return empty;
}

Tensor list_attribute(const NodeContext& node, AttributeNames names) {
  const std::optional<Tensor> list = optional_list_attribute(node, names);
  if (!list) fail("the attribute \"{}\" is missing", joined(names, "\" or \""));
  return *list;
}

std::vector<double> doubles_attribute(const NodeContext& node, AttributeNames names) {
  const std::optional<Tensor> list = optional_list_attribute(node, names);
  return list ? to_vector<double>(*list) : std::vector<double>();
}

Value floats_constant(const NodeContext& node, std::string_view name, DType dtype) {
  return constant(node.graph(), convert(list_attribute(node, {name}), dtype));
}

void check_length(std::string_view name, size_t length, size_t expected) {
  if (length == expected) return;
  fail("the attribute \"{}\" has {} entries, and should have {}", name, length, expected);
}

}  // namespace azl::import
