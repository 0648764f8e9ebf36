// The "run" tool: one run on inputs from files, with the outputs written to a folder.

#include <algorithm>

#include "base/file.h"
#include "formats/npy.h"
#include "tensor/convert.h"
#include "tools/elements.h"
#include "tools/names.h"
#include "tools/request.h"

namespace azl::tools {
namespace {

Json first_elements(const Tensor& tensor) {
  constexpr int64_t kMostShown = 8;
  Json texts = Json::array();
  for (int64_t i = 0; i < std::min(tensor.count(), kMostShown); ++i) {
    texts.push_back(element_text(tensor, i));
  }
  return texts;
}

Json flat_elements(const Tensor& tensor) {
  if (is_float(tensor.dtype())) return to_vector<double>(tensor);
  if (tensor.dtype() != DType::kString) return to_vector<int64_t>(tensor);
  Json strings = Json::array();
  for (const StringRef& string : tensor.values<StringRef>()) strings.push_back(string.view());
  return strings;
}

bool holds_maps(const Datum& value) {
  return value.is_map() ||
         (value.is_sequence() && std::ranges::any_of(value.sequence(), holds_maps));
}

Json maps_as_json(const Datum& value) {
  if (value.is_map()) {
    const Json values = flat_elements(value.map().values);
    Json entries = Json::object();
    for (size_t i = 0; i < values.size(); ++i)
      entries[element_text(value.map().keys, i)] = values[i];
    return entries;
  }
  Json items = Json::array();
  for (const Datum& item : value.sequence()) items.push_back(maps_as_json(item));
  return items;
}

class OutputFolder {
 public:
  explicit OutputFolder(std::string path) : path_(std::move(path)) { make_folders(path_); }

  // Adds the path of each file that it writes to `files`.
  void write(const std::string& name, const Datum& value, Json& files) {
    if (value.is_tensor()) {
      write_npy(new_path(name, ".npy", files), value.tensor());
    } else if (holds_maps(value)) {
      write_file(new_path(name, ".json", files), to_text(maps_as_json(value)) + "\n");
    } else if (value.is_sequence()) {
      int index = 0;
      for (const Datum& item : value.sequence())
        write(formatted("{}.{}", name, index++), item, files);
    }
  }

 private:
  std::string new_path(const std::string& name, std::string_view suffix, Json& files) {
    std::string path = join_path(path_, names_.take(name, suffix));
    files.push_back(path);
    return path;
  }

  std::string path_;
  FileNames names_;
};

}  // namespace

Json run_model(const Json& request, Progress) {
  const Session session(requested_model(request), requested_options(request));
  std::vector<Datum> results(session.outputs().size());
  session.run(requested_feeds(request, session), results);

  std::optional<OutputFolder> folder;
  if (request.contains("output_folder"))
    folder.emplace(request["output_folder"].get<std::string>());
  Json outputs = Json::array();
  for (size_t i = 0; i < results.size(); ++i) {
    const std::string& name = session.outputs()[i].name;
    Json output = describe_value(name, results[i]);
    if (results[i].is_tensor()) output["first_elements"] = first_elements(results[i].tensor());
    output["files"] = Json::array();
    if (folder) folder->write(name, results[i], output["files"]);
    outputs.push_back(std::move(output));
  }
  return {{"outputs", outputs}};
}

}  // namespace azl::tools
