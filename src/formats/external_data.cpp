#include "formats/external_data.h"

#include <algorithm>

#include "base/error.h"

namespace azl::onnx {

ExternalData ExternalData::in_folder(const std::string& folder) {
  ExternalData data;
  data.folders_ = {real_path(folder)};
  return data;
}

ExternalData ExternalData::beside(const std::string& model_path) {
  ExternalData data = in_folder(parent_folder(model_path));
  data.folders_.push_back(parent_folder(real_path(model_path)));
  return data;
}

std::shared_ptr<const MappedFile> ExternalData::open(const std::string& location) {
  if (const auto known = by_location_.find(location); known != by_location_.end()) {
    return known->second;
  }
  const std::string path = resolve(location);
  std::shared_ptr<const MappedFile>& file = by_real_path_[path];
  if (!file) file = std::make_shared<MappedFile>(path, MappedFile::Small::kCopied);
  by_location_[location] = file;
  files_.push_back({location, path, {file, file->text()}});
  return file;
}

std::string ExternalData::resolve(const std::string& location) const {
  if (location.empty()) fail("its external data has no location");
  if (folders_.empty()) {
    fail(ErrorCode::kFileAccess,
         "its external data \"{}\" cannot be found for a model given as bytes; load the model from "
         "its path, or name the data's folder",
         location);
  }
  if (is_absolute_path(location)) {
    fail("its external data \"{}\" must be named relative to the model's folder", location);
  }
  for (const std::string& folder : folders_) {
    const std::string path = real_path(join_path(folder, location));
    const auto holds_path = [&](const std::string& allowed) { return is_inside(path, allowed); };
    if (std::none_of(folders_.begin(), folders_.end(), holds_path)) {
      fail("its external data \"{}\" resolves to \"{}\", outside the model's folder \"{}\"",
           location, path, folders_[0]);
    }
    if (path_exists(path)) return path;
  }
  fail(ErrorCode::kFileAccess, "its external data file \"{}\" is missing",
       join_path(folders_[0], location));
}

}  // namespace azl::onnx
