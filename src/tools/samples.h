// Sets of real inputs for a model, read one at a time.
#pragma once

#include "tools/probe.h"
#include "tools/request.h"

namespace azl::tools {

class Samples {
 public:
  // `source` is a list of objects that give a file for each input, one file, or a folder that
  // holds, in it or further down, any of:
  //   - folders, each with NAME.npy or input_K.pb for every input;
  //   - .npz archives, each with an array for every input;
  //   - for a model with one input, .npy or .pb files;
  //   - for one with several, files that are named as NAME/7.npy, NAME_7.npy or 7_NAME.npy.
  // Throws if there are none.
  Samples(const Json& source, std::vector<onnx::ValueInfo> inputs);

  size_t size() const { return entries_.size(); }

  // Usually one set. A missing batch axis is added, and a stack of batches is split.
  std::vector<NamedFeeds> read(size_t position) const;

  // For messages.
  const std::string& name(size_t position) const { return entries_[position].name; }

 private:
  using Files = std::map<std::string, std::string>;  // By input.

  struct Entry {
    std::string name;
    Files files;  // Empty if `name` is the path of an archive.
  };

  void add_file(const std::string& path);
  void add_folder(const std::string& folder, int depth);
  bool add_named_files(const std::string& folder);  // Says whether there are any.
  void add_groups(const std::string& folder);
  Files files_in(const std::string& folder) const;

  std::vector<onnx::ValueInfo> inputs_;
  std::vector<Entry> entries_;
};

}  // namespace azl::tools
