// Reads graphs and what they hold, for the other ONNX readers of this folder.
#pragma once

#include <string>
#include <string_view>

#include "formats/onnx_tensor.h"

namespace azl::onnx {

// `depth` is the number of graphs around the message.
Graph read_graph(std::string_view message, Source& source, int depth = 0);
Node read_node(std::string_view message, Source& source, int depth = 0);
Attribute read_attribute(std::string_view message, Source& source, int depth = 0);

// The default domain has two spellings; this gives the empty one.
std::string normal_domain(std::string_view domain);

}  // namespace azl::onnx
