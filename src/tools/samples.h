// Sets of real inputs for a model, read one at a time.
#pragma once

#include "tools/probe.h"
#include "tools/request.h"

namespace azl::tools {

class Samples {
 public:
  // `source` is a list of objects that give a file for each input, or a folder that holds any of:
  //   - subfolders, each with NAME.npy or input_K.pb for every input, or those files itself;
  //   - .npz archives, each with an array for every input;
  //   - for a model with one input, .npy or .pb files.
  // Throws if there are none.
  Samples(const Json& source, std::vector<onnx::ValueInfo> inputs);

  size_t size() const { return entries_.size(); }

  // Usually one set. A missing batch axis is added, and a stack of batches of a fixed size is
  // split.
  std::vector<NamedFeeds> read(size_t position) const;

  // For messages.
  const std::string& name(size_t position) const { return entries_[position].name; }

 private:
  using Files = std::map<std::string, std::string>;  // By input.

  struct Entry {
    std::string name;
    Files files;  // Empty if `name` is the path of an archive.
  };

  void add_folder(const std::string& folder);
  Files files_in(const std::string& folder) const;

  std::vector<onnx::ValueInfo> inputs_;
  std::vector<Entry> entries_;
};

}  // namespace azl::tools
