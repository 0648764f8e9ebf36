// Which of the user's ONNX nodes a core node came from.
#pragma once

#include <memory>
#include <string>
#include <vector>

namespace azl {

struct OnnxSource {
  std::string op_type;
  std::string name;  // The node's name, or its first output's where it has none.
};

// A fused node has several sources, in the order in which they ran; errors name the first.
using Origin = std::vector<std::shared_ptr<const OnnxSource>>;

// `MatMul "encoder/query"`, or an empty string.
std::string origin_text(const Origin& origin);

}  // namespace azl
