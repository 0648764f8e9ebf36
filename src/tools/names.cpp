#include "tools/names.h"

#include <algorithm>

namespace azl::tools {

void no_such_name(std::string_view noun, std::string_view name,
                  std::span<const onnx::ValueInfo> known) {
  constexpr size_t kMostListed = 20;
  std::vector<std::string> names;
  for (const onnx::ValueInfo& info : known.first(std::min(known.size(), kMostListed))) {
    names.push_back(formatted("\"{}\"", info.name));
  }
  if (known.size() > kMostListed) names.push_back(formatted("{} more", known.size() - kMostListed));
  fail(ErrorCode::kInvalidArgument, "the model has no {} \"{}\"; it has {}", noun, name,
       names.empty() ? "none" : joined(names, ", "));
}

}  // namespace azl::tools
