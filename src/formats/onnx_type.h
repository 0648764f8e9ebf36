// Reads TypeProto and ValueInfoProto messages, for the other ONNX readers of this folder.
#pragma once

#include <string_view>

#include "formats/onnx_model.h"

namespace azl::onnx {

Type read_type(std::string_view message, int depth = 0);
Dimension read_dimension(std::string_view message);
ValueInfo read_value_info(const Original& message);

}  // namespace azl::onnx
