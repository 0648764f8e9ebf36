#include "tools/samples.h"

#include <algorithm>

#include "base/file.h"
#include "formats/npz.h"
#include "tensor/convert.h"
#include "tools/names.h"

namespace azl::tools {
namespace {

// NumPy's default types are often wider than the model's.
Tensor fitted(Tensor tensor, const onnx::Type& type) {
  const bool are_floats = is_float(tensor.dtype()) && is_float(type.dtype);
  const bool are_indices = tensor.dtype() == DType::kInt32 && type.dtype == DType::kInt64;
  if (are_floats || are_indices) tensor = convert(tensor, type.dtype);
  if (!type.shape || std::ssize(*type.shape) != tensor.rank() + 1) return tensor;
  Ints dims = tensor.dims();
  dims.insert(dims.begin(), 1);
  return tensor.reshaped(dims);
}

// How many batches of the input's fixed size the value holds: 1 unless it is several.
int64_t batch_count(const Datum& value, const onnx::Type& type) {
  if (!value.is_tensor() || !type.shape || type.shape->empty()) return 1;
  const Tensor& tensor = value.tensor();
  const int64_t size = type.shape->front().size.value_or(0);
  const bool splits = size > 0 && tensor.count() > 0 && tensor.rank() > 0 &&
                      tensor.dims()[0] % size == 0 && !is_sub_byte(tensor.dtype());
  return splits ? tensor.dims()[0] / size : 1;
}

Tensor batch_of(const Tensor& stack, int64_t position, int64_t count) {
  Ints dims = stack.dims();
  dims[0] /= count;
  const char* start = static_cast<const char*>(stack.data()) + stack.byte_size() / count * position;
  return {stack.dtype(), dims, start, stack.storage()};
}

std::vector<NamedFeeds> split(const NamedFeeds& feeds, std::span<const onnx::ValueInfo> inputs) {
  int64_t most = 1;
  for (const auto& input : inputs)
    most = std::max(most, batch_count(feeds.at(input.name), input.type));
  std::vector<NamedFeeds> sets(most, feeds);
  for (const onnx::ValueInfo& input : inputs) {
    const Datum& value = feeds.at(input.name);
    if (most == 1 || batch_count(value, input.type) != most) continue;
    for (int64_t i = 0; i < most; ++i) sets[i][input.name] = batch_of(value.tensor(), i, most);
  }
  return sets;
}

NamedFeeds read_archive(const std::string& path, std::span<const onnx::ValueInfo> inputs) {
  const std::map<std::string, Tensor> arrays = read_npz(path);
  NamedFeeds feeds;
  for (size_t i = 0; i < inputs.size(); ++i) {
    auto found = arrays.find(inputs[i].name);
    if (found == arrays.end()) found = arrays.find(formatted("arr_{}", i));
    if (inputs.size() == 1 && arrays.size() == 1) found = arrays.begin();
    if (found != arrays.end()) feeds[inputs[i].name] = found->second;
  }
  return feeds;
}

}  // namespace

Samples::Samples(const Json& source, std::vector<onnx::ValueInfo> inputs)
    : inputs_(std::move(inputs)) {
  if (!source.is_string()) {
    for (const Json& files : source) {
      entries_.push_back({formatted("sample {}", entries_.size()), files.get<Files>()});
      if (files.empty()) fail(ErrorCode::kInvalidArgument, "{} is empty", entries_.back().name);
    }
    if (entries_.empty()) fail(ErrorCode::kInvalidArgument, "there are no samples");
    return;
  }
  add_folder(source.get<std::string>());
  if (!entries_.empty()) return;
  fail(ErrorCode::kInvalidArgument,
       "there are no samples in \"{}\": each should be {}an .npz file, or a folder with NAME.npy "
       "for each of the model's inputs",
       source.get<std::string>(), inputs_.size() == 1 ? "an .npy file, " : "");
}

void Samples::add_folder(const std::string& folder) {
  for (const std::string& name : list_folder(folder)) {
    if (name.starts_with('.')) continue;
    const std::string path = join_path(folder, name);
    const bool is_value =
        name.ends_with(".npy") || (name.ends_with(".pb") && !name.starts_with("output_"));
    if (is_folder(path)) {
      if (Files files = files_in(path); !files.empty())
        entries_.push_back({path, std::move(files)});
    } else if (name.ends_with(".npz")) {
      entries_.push_back({path});
    } else if (is_value && inputs_.size() == 1) {
      entries_.push_back({path, {{inputs_[0].name, path}}});
    }
  }
  if (inputs_.size() == 1) return;
  if (Files files = files_in(folder); !files.empty())
    entries_.push_back({folder, std::move(files)});
}

// An input's name may be spelled as `azolla run` spells an output's.
Samples::Files Samples::files_in(const std::string& folder) const {
  const std::vector<std::string> present = list_folder(folder);
  Files files;
  FileNames safe_names;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const std::string& name = inputs_[i].name;
    const std::vector<std::string> wanted = {
        name + ".npy", name + ".pb", safe_names.take(name, ".npy"), formatted("input_{}.npy", i),
        formatted("input_{}.pb", i)};
    const auto found = std::ranges::find_first_of(wanted, present);
    if (found != wanted.end()) files[name] = join_path(folder, *found);
  }
  return files;
}

std::vector<NamedFeeds> Samples::read(size_t position) const {
  const Entry& entry = entries_[position];
  NamedFeeds feeds = entry.files.empty() ? read_archive(entry.name, inputs_) : NamedFeeds();
  for (const onnx::ValueInfo& input : inputs_) {
    if (const auto file = entry.files.find(input.name); file != entry.files.end()) {
      feeds[input.name] = read_feed(file->second, input.type);
    }
    if (!feeds.contains(input.name)) {
      fail(ErrorCode::kInvalidArgument, "\"{}\" has nothing for the input \"{}\"", entry.name,
           input.name);
    }
    Datum& value = feeds[input.name];
    if (value.is_tensor()) value = fitted(value.tensor(), input.type);
  }
  return split(feeds, inputs_);
}

}  // namespace azl::tools
