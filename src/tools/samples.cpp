#include "tools/samples.h"

#include <algorithm>

#include "base/file.h"
#include "formats/npz.h"
#include "tensor/convert.h"
#include "tools/names.h"

namespace azl::tools {
namespace {

bool is_value_file(std::string_view name) {
  return (name.ends_with(".npy") || name.ends_with(".pb")) && !name.starts_with('.');
}

// NumPy's default types are often not the model's.
Tensor in_type(const Tensor& tensor, DType dtype) {
  if (is_float(tensor.dtype()) && is_float(dtype)) return convert(tensor, dtype);
  const auto is_index = [](DType type) { return type == DType::kInt32 || type == DType::kInt64; };
  if (!is_index(tensor.dtype()) || !is_index(dtype)) return tensor;
  const Tensor converted = convert(tensor, dtype);
  return identical(convert(converted, tensor.dtype()), tensor) ? converted : tensor;
}

Tensor with_batch_axis(const Tensor& tensor, const onnx::Type& type) {
  if (!type.shape || std::ssize(*type.shape) != tensor.rank() + 1) return tensor;
  Ints dims = tensor.dims();
  dims.insert(dims.begin(), 1);
  return tensor.reshaped(dims);
}

// The shape of one batch, where the value is a stack of them: along an axis of its own, or along a
// batch axis whose size is fixed.
std::optional<Ints> batch_shape(const Datum& value, const onnx::Type& type) {
  if (!value.is_tensor() || !type.shape) return std::nullopt;
  const Tensor& tensor = value.tensor();
  if (tensor.count() == 0 || tensor.rank() == 0 || is_sub_byte(tensor.dtype())) return std::nullopt;
  Ints dims = tensor.dims();
  if (tensor.rank() == std::ssize(*type.shape) + 1) return Ints(dims.begin() + 1, dims.end());
  const int64_t size = type.shape->empty() ? 0 : type.shape->front().size.value_or(0);
  if (size <= 0 || dims[0] % size != 0) return std::nullopt;
  dims[0] = size;
  return dims;
}

int64_t batch_count(const Datum& value, const onnx::Type& type) {
  const std::optional<Ints> shape = batch_shape(value, type);
  return shape ? value.tensor().count() / product(*shape) : 1;
}

Tensor batch_of(const Tensor& stack, const Ints& shape, int64_t position) {
  const char* start =
      static_cast<const char*>(stack.data()) + byte_size(stack.dtype(), product(shape)) * position;
  return {stack.dtype(), shape, start, stack.storage()};
}

std::vector<NamedFeeds> split(const NamedFeeds& feeds, std::span<const onnx::ValueInfo> inputs) {
  int64_t most = 1;
  for (const auto& input : inputs)
    most = std::max(most, batch_count(feeds.at(input.name), input.type));
  std::vector<NamedFeeds> sets(most, feeds);
  for (const onnx::ValueInfo& input : inputs) {
    const Datum& value = feeds.at(input.name);
    const std::optional<Ints> shape = batch_shape(value, input.type);
    if (!shape || batch_count(value, input.type) != most) continue;
    for (int64_t i = 0; i < most; ++i) sets[i][input.name] = batch_of(value.tensor(), *shape, i);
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

// The input with the longest name that a file's name begins or ends with, and the rest of it.
std::pair<std::string, std::string> input_and_rest(const std::string& file,
                                                   std::span<const onnx::ValueInfo> inputs) {
  const std::string stem = file.substr(0, file.rfind('.'));
  std::pair<std::string, std::string> best;
  for (const onnx::ValueInfo& input : inputs) {
    const std::string& name = input.name;
    if (name.size() <= best.first.size()) continue;
    if (stem.starts_with(name)) best = {name, stem.substr(name.size())};
    if (stem.ends_with(name)) best = {name, stem.substr(0, stem.size() - name.size())};
  }
  return best;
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
  const auto path = source.get<std::string>();
  if (path_exists(path) && !is_folder(path)) {
    add_file(path);
  } else {
    add_folder(path, 0);
  }
  if (!entries_.empty()) return;
  fail(ErrorCode::kInvalidArgument,
       "there are no samples in \"{}\": each should be {}an .npz file, or a folder with NAME.npy "
       "for each of the model's inputs",
       path, inputs_.size() == 1 ? "an .npy file, " : "");
}

void Samples::add_file(const std::string& path) {
  if (path.ends_with(".npz")) {
    entries_.push_back({path});
  } else if (is_value_file(file_name(path)) && inputs_.size() == 1) {
    entries_.push_back({path, {{inputs_[0].name, path}}});
  }
}

// Other subfolders, such as one of labels, are searched only if this has no samples of its own.
void Samples::add_folder(const std::string& folder, int depth) {
  constexpr int kDeepest = 4;  // Links can form a cycle.
  const size_t count_before = entries_.size();
  std::vector<std::string> others;
  for (const std::string& name : list_folder(folder)) {
    if (name.starts_with('.')) continue;
    const std::string path = join_path(folder, name);
    if (!is_folder(path)) {
      if (!name.starts_with("output_") || name.ends_with(".npz")) add_file(path);
    } else if (!add_named_files(path)) {
      others.push_back(path);
    }
  }
  if (inputs_.size() > 1 && !add_named_files(folder) && entries_.size() == count_before) {
    add_groups(folder);
  }
  if (entries_.size() > count_before || depth == kDeepest) return;
  for (const std::string& path : others) add_folder(path, depth + 1);
}

bool Samples::add_named_files(const std::string& folder) {
  const Files files = files_in(folder);
  if (!files.empty()) entries_.push_back({folder, files});
  return !files.empty();
}

// Files whose paths are the same but for an input's name.
void Samples::add_groups(const std::string& folder) {
  std::map<std::string, Files> groups;
  for (const std::string& name : list_folder(folder)) {
    const std::string path = join_path(folder, name);
    if (is_value_file(name)) {
      const auto [input, rest] = input_and_rest(name, inputs_);
      if (!input.empty()) groups[rest][input] = path;
    } else if (is_folder(path) && std::ranges::count(inputs_, name, &onnx::ValueInfo::name) > 0) {
      for (const std::string& file : list_folder(path)) {
        if (is_value_file(file)) groups[file][name] = join_path(path, file);
      }
    }
  }
  for (const auto& [rest, files] : groups) entries_.push_back({files.begin()->second, files});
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
    if (!value.is_tensor()) continue;
    value = with_batch_axis(in_type(value.tensor(), input.type.dtype), input.type);
  }
  return split(feeds, inputs_);
}

}  // namespace azl::tools
