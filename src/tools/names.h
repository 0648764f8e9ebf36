// The names in a model are its author's text: this reports wrong ones, and makes file names of
// them.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_set>

#include "formats/onnx_model.h"

namespace azl::tools {

// Throws, listing the names that the model does have. `noun` is such as "input".
[[noreturn]] void no_such_name(std::string_view noun, std::string_view name,
                               std::span<const std::string> known);
[[noreturn]] void no_such_name(std::string_view noun, std::string_view name,
                               std::span<const onnx::ValueInfo> known);

// Names for files in one folder. None leaves the folder, is hidden or looks like an option, and no
// two are alike, even to a file system that ignores case.
class FileNames {
 public:
  std::string take(std::string_view name, std::string_view suffix);

 private:
  std::unordered_set<std::string> taken_;
};

}  // namespace azl::tools
