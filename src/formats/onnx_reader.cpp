#include "formats/onnx_reader.h"

#include <algorithm>
#include <utility>

#include "base/file.h"
#include "formats/file_kind.h"
#include "formats/onnx_fields.h"
#include "formats/onnx_graph.h"
#include "formats/onnx_type.h"
#include "formats/protobuf.h"

namespace azl::onnx {
namespace {

Opset read_opset(std::string_view bytes) {
  Opset opset;
  for (ProtobufMessage message(bytes); message.next();) {
    if (message.field() == opset_field::kDomain) {
      opset.domain = normal_domain(message.bytes());
    } else if (message.field() == opset_field::kVersion) {
      opset.version = message.integer();
    } else {
      message.skip();
    }
  }
  return opset;
}

Function read_function(std::string_view bytes, Source& source) {
  Function function{.original = {source.storage, bytes}};
  for (ProtobufMessage message(bytes); message.next();) {
    switch (message.field()) {
      case function_field::kName:
        function.name = message.string();
        break;
      case function_field::kInput:
        function.inputs.push_back(message.string());
        break;
      case function_field::kOutput:
        function.outputs.push_back(message.string());
        break;
      case function_field::kNode:
        function.nodes.push_back(read_node(message.bytes(), source));
        break;
      case function_field::kOpset:
        function.opsets.push_back(read_opset(message.bytes()));
        break;
      case function_field::kDomain:
        function.domain = normal_domain(message.bytes());
        break;
      case function_field::kAttributeDefault:
        function.attribute_defaults.push_back(read_attribute(message.bytes(), source));
        break;
      case function_field::kOverload:
        function.overload = message.string();
        break;
      default:
        message.skip();
    }
  }
  return function;
}

void read_model_field(ProtobufMessage& message, Model& model, Source& source) {
  switch (message.field()) {
    case model_field::kIrVersion:
      model.ir_version = message.integer();
      return;
    case model_field::kProducerName:
      model.producer_name = message.string();
      return;
    case model_field::kProducerVersion:
      model.producer_version = message.string();
      return;
    case model_field::kDomain:
      model.domain = message.string();
      return;
    case model_field::kModelVersion:
      model.model_version = message.integer();
      return;
    case model_field::kDocString:
      model.doc_string = message.string();
      return;
    case model_field::kGraph:
      model.graph = read_graph(message.bytes(), source);
      return;
    case model_field::kOpset:
      return model.opsets.push_back(read_opset(message.bytes()));
    case model_field::kMetadata:
      return model.metadata.push_back(read_string_pair(message.bytes()));
    case model_field::kFunction:
      return model.functions.push_back(read_function(message.bytes(), source));
    default:
      return message.skip();
  }
}

bool has_graph(std::string_view bytes) {
  for (ProtobufMessage message(bytes); message.next(); message.skip()) {
    if (message.field() == model_field::kGraph) return true;
  }
  return false;
}

// Every writer puts the IR version first, and it is a small number.
bool begins_like_a_model(std::string_view bytes) {
  constexpr char kIrVersionKey = model_field::kIrVersion << 3;
  return !bytes.empty() && bytes[0] == kIrVersionKey;
}

[[noreturn]] void refuse_file(std::string_view bytes, std::string_view reason) {
  const std::string_view kind = begins_like_a_model(bytes) ? "" : guess_file_kind(bytes);
  if (!kind.empty()) fail(ErrorCode::kInvalidFile, "not an ONNX model: it is {}", kind);
  if (begins_like_a_model(bytes)) throw_error(ErrorCode::kInvalidFile, std::string(reason));
  fail(ErrorCode::kInvalidFile, "not an ONNX model: its format is unknown");
}

// Looks at the outermost fields only, so a wrong file is refused before any of it is interpreted.
void check_outline(std::string_view bytes) {
  if (std::cmp_greater(bytes.size(), kLargestFile)) {
    refuse_file(bytes, formatted("the file has {}, and the limit is 4 GiB; save the weights as "
                                 "external data",
                                 byte_count_text(bytes.size())));
  }
  const ProtobufMessage::Framing framing = ProtobufMessage::framing(bytes);
  if (framing == ProtobufMessage::Framing::kCutShort) {
    refuse_file(bytes, formatted("the model is truncated: it stops in mid-field after {} bytes",
                                 bytes.size()));
  }
  if (framing == ProtobufMessage::Framing::kBroken) {
    refuse_file(bytes, "the file is damaged: it begins as a model does, but is not valid protobuf");
  }
  if (!has_graph(bytes)) {
    refuse_file(bytes,
                "the file has no graph: it is truncated, or is a tensor or other protobuf "
                "message and not an ONNX model");
  }
}

Model parse_model(std::string_view bytes, Source source) {
  check_outline(bytes);
  Model model{.original = {source.storage, bytes}};
  try {
    for (ProtobufMessage message(bytes); message.next();) read_model_field(message, model, source);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kInvalidFile && model.ir_version == 0) {
      refuse_file(bytes, error.what());
    }
    throw;
  }
  model.data_files = source.external.files();
  if (!model.opsets.empty()) return model;
  if (model.ir_version <= 0 || model.ir_version >= kFirstIrVersionWithOpsets) {
    refuse_file(bytes, "the model imports no operator set: it is truncated or incomplete");
  }
  model.opsets.push_back({"", 1});
  return model;
}

Model parse_mapping(const std::shared_ptr<const MappedFile>& file, ExternalData external) {
  Model model = parse_model(file->text(), {file, std::move(external)});
  // The system maps the pages around each one that is touched, which adds up between weights.
  file->release_pages(file->bytes().data(), file->bytes().size());
  return model;
}

ExternalData data_in(const std::string& folder) {
  return folder.empty() ? ExternalData() : ExternalData::in_folder(folder);
}

Model parse_copy(std::span<const std::byte> bytes, ExternalData external) {
  const auto copy = std::make_shared<Buffer>(bytes.size());
  std::copy(bytes.begin(), bytes.end(), copy->data());
  return parse_model({copy->as<char>(), copy->size()}, {copy, std::move(external)});
}

}  // namespace

Model read_model(const std::string& path) {
  const auto file = std::make_shared<MappedFile>(path, MappedFile::Small::kCopied);
  try {
    return parse_mapping(file, ExternalData::beside(path));
  } catch (const Error& error) {
    fail(error.code(), "\"{}\": {}", path, error.what());
  }
}

std::vector<ValueInfo> value_info_of(const Graph& graph) {
  if (graph.value_info) return *graph.value_info;
  std::vector<ValueInfo> values;
  for (ProtobufMessage message(graph.original.bytes); message.next();) {
    if (message.field() == graph_field::kValueInfo) {
      values.push_back(read_value_info({graph.original.storage, message.bytes()}));
    } else {
      message.skip();
    }
  }
  return values;
}

Model read_model(std::span<const std::byte> bytes, const std::string& data_folder) {
  return parse_copy(bytes, data_in(data_folder));
}

Model read_model(const std::shared_ptr<const MappedFile>& file, const std::string& data_folder) {
  return parse_mapping(file, data_in(data_folder));
}

}  // namespace azl::onnx
