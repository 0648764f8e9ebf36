// Reads the messages of onnx-data.proto, which hold the inputs and outputs of test folders.
#include <cstring>

#include "base/file.h"
#include "formats/file_kind.h"
#include "formats/onnx_reader.h"
#include "formats/onnx_tensor.h"
#include "formats/protobuf.h"
#include "tensor/convert.h"

namespace azl::onnx {
namespace {

// SequenceProto and OptionalProto number their fields alike.
namespace item_field {
enum : uint8_t { kTensor = 3, kSparseTensor = 4, kSequence = 5, kMap = 6, kOptional = 7 };
}
namespace map_field {
enum : uint8_t { kKeyType = 2, kIntegerKeys = 3, kStringKeys = 4, kValues = 5 };
}

Datum read_item(std::string_view bytes, uint32_t field, Source& source, int depth);

Sequence read_items(std::string_view bytes, Source& source, int depth) {
  Sequence items;
  for (ProtobufMessage message(bytes); message.next();) {
    const uint32_t field = message.field();
    if (field >= item_field::kTensor && field <= item_field::kOptional) {
      items.push_back(read_item(message.bytes(), field, source, deeper(depth, "values")));
    } else {
      message.skip();
    }
  }
  return items;
}

// A map holds its values as one tensor.
Tensor join_scalars(const Sequence& scalars) {
  const DType dtype = scalars.empty() ? DType::kFloat32 : scalars[0].tensor().dtype();
  Tensor joined(dtype, {std::ssize(scalars)});
  const int64_t width = byte_size(dtype);
  for (size_t i = 0; i < scalars.size(); ++i) {
    const Tensor& scalar = scalars[i].tensor();
    if (scalar.dtype() != dtype || scalar.count() != 1 || is_sub_byte(dtype)) {
      fail(ErrorCode::kUnsupported, "a map's values must be scalars of one type, not {}", scalar);
    }
    std::memcpy(static_cast<char*>(joined.data()) + i * width, scalar.data(), width);
  }
  return dtype == DType::kString ? joined.clone() : joined;
}

Map read_map(std::string_view bytes, Source& source, int depth) {
  int64_t key_type = 0;
  Ints integer_keys;
  std::vector<std::string_view> string_keys;
  Sequence values;
  for (ProtobufMessage message(bytes); message.next();) {
    switch (message.field()) {
      case map_field::kKeyType:
        key_type = message.integer();
        break;
      case map_field::kIntegerKeys:
        message.append_integers(integer_keys);
        break;
      case map_field::kStringKeys:
        string_keys.push_back(message.bytes());
        break;
      case map_field::kValues:
        values = read_items(message.bytes(), source, depth);
        break;
      default:
        message.skip();
    }
  }
  const DType dtype = element_type(key_type);
  const Tensor keys = dtype == DType::kString
                          ? Tensor::from_strings({std::ssize(string_keys)}, string_keys)
                          : convert(Tensor::of({std::ssize(integer_keys)}, integer_keys), dtype);
  if (keys.count() != std::ssize(values)) {
    fail("a map has {} keys and {} values", keys.count(), values.size());
  }
  return {keys, join_scalars(values)};
}

Datum read_item(std::string_view bytes, uint32_t field, Source& source, int depth) {
  switch (field) {
    case item_field::kTensor:
      return read_tensor(bytes, source).tensor.aligned();
    case item_field::kSparseTensor:
      return read_sparse_tensor(bytes, source).tensor;
    case item_field::kSequence:
      return Datum(read_items(bytes, source, depth));
    case item_field::kMap:
      return Datum(read_map(bytes, source, depth));
    default:
      const Sequence items = read_items(bytes, source, depth);
      return items.empty() ? Datum() : items.back();
  }
}

uint32_t field_for(Type::Kind kind) {
  switch (kind) {
    case Type::Kind::kSparseTensor:
      return item_field::kSparseTensor;
    case Type::Kind::kSequence:
      return item_field::kSequence;
    case Type::Kind::kMap:
      return item_field::kMap;
    case Type::Kind::kOptional:
      return item_field::kOptional;
    default:
      return item_field::kTensor;
  }
}

void check_framing(std::string_view bytes) {
  const ProtobufMessage::Framing framing = ProtobufMessage::framing(bytes);
  if (framing == ProtobufMessage::Framing::kSound) return;
  std::string_view kind = guess_file_kind(bytes);
  if (kind.empty()) kind = framing == ProtobufMessage::Framing::kCutShort ? "truncated" : "damaged";
  fail(ErrorCode::kInvalidFile, "not an ONNX value: it is {}", kind);
}

}  // namespace

Datum read_datum(const std::string& path, const Type& type) {
  const auto file = std::make_shared<MappedFile>(path);
  try {
    check_framing(file->text());
    Source source{file, ExternalData::beside(path)};
    return read_item(file->text(), field_for(type.kind), source, 0);
  } catch (const Error& error) {
    const bool is_malformed = error.code() == ErrorCode::kInvalidModel;
    fail(is_malformed ? ErrorCode::kInvalidFile : error.code(), "\"{}\": {}", path, error.what());
  }
}

}  // namespace azl::onnx
