#include "formats/denotations.h"

#include "formats/protobuf.h"

namespace azl::onnx {
namespace {

// Field numbers of onnx.proto, from a ValueInfoProto inwards.
constexpr uint32_t kTypeField = 2;
constexpr uint32_t kTensorTypeField = 1;
constexpr uint32_t kShapeField = 2;
constexpr uint32_t kDimensionField = 1;
constexpr uint32_t kDenotationField = 3;

std::vector<std::string_view> all_of_field(std::string_view bytes, uint32_t field) {
  std::vector<std::string_view> found;
  for (ProtobufMessage message(bytes); message.next();) {
    if (message.field() == field) {
      found.push_back(message.bytes());
    } else {
      message.skip();
    }
  }
  return found;
}

std::string_view last_of_field(std::string_view bytes, uint32_t field) {
  const std::vector<std::string_view> found = all_of_field(bytes, field);
  return found.empty() ? std::string_view() : found.back();
}

}  // namespace

std::vector<std::string> denotations(const ValueInfo& value) {
  std::string_view shape = value.original.bytes;
  for (const uint32_t field : {kTypeField, kTensorTypeField, kShapeField}) {
    shape = last_of_field(shape, field);
  }
  std::vector<std::string> texts;
  for (const std::string_view dimension : all_of_field(shape, kDimensionField)) {
    texts.emplace_back(last_of_field(dimension, kDenotationField));
  }
  return texts;
}

}  // namespace azl::onnx
