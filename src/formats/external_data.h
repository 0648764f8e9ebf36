// Finds and maps the files that hold a model's tensors outside the model's own file.
#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/file.h"
#include "formats/onnx_model.h"

namespace azl::onnx {

// A model may name only files that resolve inside its folders, so it cannot read others.
class ExternalData {
 public:
  // Refuses every location.
  ExternalData() = default;

  static ExternalData in_folder(const std::string& folder);

  // The model's folder, and the folder of its real path: in Hugging Face's cache the model and its
  // data are both links into another folder.
  static ExternalData beside(const std::string& model_path);

  // Each file is mapped once.
  std::shared_ptr<const MappedFile> open(const std::string& location);

  // One for each location that has been opened.
  const std::vector<DataFile>& files() const { return files_; }

 private:
  std::string resolve(const std::string& location) const;

  std::vector<std::string> folders_;
  std::vector<DataFile> files_;
  std::unordered_map<std::string, std::shared_ptr<const MappedFile>> by_location_;
  std::unordered_map<std::string, std::shared_ptr<const MappedFile>> by_real_path_;
};

}  // namespace azl::onnx
