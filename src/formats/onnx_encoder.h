// Turns a model into its protobuf message, for the writer of this folder.
#pragma once

#include <optional>
#include <string>

#include "formats/onnx_model.h"
#include "formats/protobuf_writer.h"

namespace azl::onnx {

struct ExternalPlace {
  std::string location;
  uint64_t offset = 0;
};

// Says where a tensor's elements go; nothing means in the message.
using PlaceTensor = FunctionRef<std::optional<ExternalPlace>(const Tensor& tensor)>;

ProtobufWriter encode_model(const Model& model, PlaceTensor place);

}  // namespace azl::onnx
