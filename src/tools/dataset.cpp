#include "tools/dataset.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "formats/npy.h"
#include "tensor/convert.h"
#include "tools/names.h"

namespace azl::tools {
namespace {

Tensor read_samples(const std::string& path, DType expected) {
  Tensor samples = read_npy(path, expected);
  const bool has_numbers = is_numeric(samples.dtype()) || samples.dtype() == DType::kBool;
  if (!has_numbers || is_sub_byte(samples.dtype()) || samples.rank() == 0 || samples.count() == 0) {
    fail(ErrorCode::kInvalidArgument, "\"{}\" is {}, which holds no samples of numbers", path,
         samples);
  }
  return samples;
}

// Whole numbers are often saved as floats, or wider than the model takes them.
Tensor as_whole_numbers(const Tensor& samples, DType dtype, const std::string& path) {
  Tensor converted = convert(samples, dtype);
  if (samples.dtype() != dtype && to_vector<double>(converted) != to_vector<double>(samples)) {
    fail(ErrorCode::kInvalidArgument, "\"{}\" has numbers that {} cannot hold", path, dtype);
  }
  return converted;
}

// Grey images are saved without their channel, and single numbers without their axis.
Tensor with_declared_ones(const Tensor& samples, const onnx::Type& type) {
  if (!type.shape || type.shape->empty()) return samples;
  Ints dims = {samples.dims()[0]};
  Ints given(samples.dims().begin() + 1, samples.dims().end());
  if (given.size() + 1 == type.shape->size()) return samples;
  std::erase(given, 1);
  auto next = given.begin();
  for (const onnx::Dimension& axis : std::span(*type.shape).subspan(1)) {
    if (axis.size != 1 && next == given.end()) return samples;
    dims.push_back(axis.size == 1 ? 1 : *next++);
  }
  return next == given.end() ? samples.reshaped(std::move(dims)) : samples;
}

// The axes after the first that are not of size 1.
template <class Axes, class Size = std::identity>
int64_t count_long_axes(const Axes& axes, Size size = {}) {
  const auto rest = std::span(axes).subspan(1);
  return std::ssize(rest) - std::ranges::count(rest, 1, size);
}

// A file's type does not tell which it is: labels are saved as floats, and one-hot rows as
// integers. Labels lack one of the axes of the scores, though.
Tensor as_labels_or_probabilities(const Tensor& target, const training::TrainableModel& model,
                                  const std::string& path) {
  const int64_t axes = count_long_axes(target.dims());
  if (axes == 0) return as_whole_numbers(target, DType::kInt64, path);
  const std::vector<onnx::ValueInfo>& outputs = model.forward.outputs;
  const auto scores = std::ranges::find(outputs, model.loss_operand, &onnx::ValueInfo::name);
  if (scores == outputs.end() || !scores->type.shape || scores->type.shape->empty()) return target;
  if (axes < count_long_axes(*scores->type.shape, &onnx::Dimension::size)) {
    return is_float(target.dtype()) ? as_whole_numbers(target, DType::kInt64, path) : target;
  }
  return is_float(target.dtype()) ? target : convert(target, DType::kFloat32);
}

std::string file_for(const onnx::ValueInfo& input, const Json& files, size_t input_count) {
  if (files.contains(input.name)) return files.at(input.name);
  if (files.contains("") && input_count == 1) return files.at("");
  fail(ErrorCode::kInvalidArgument, "there is no file for the input \"{}\"; give one as {}=FILE",
       input.name, input.name);
}

Tensor gather_rows(const Tensor& samples, IntSpan rows) {
  const int64_t row_size = samples.byte_size() / samples.dims()[0];
  Ints dims = samples.dims();
  dims[0] = std::ssize(rows);
  Tensor gathered(samples.dtype(), std::move(dims));
  auto* next = static_cast<std::byte*>(gathered.data());
  for (const int64_t row : rows) {
    next =
        std::copy_n(static_cast<const std::byte*>(samples.data()) + row * row_size, row_size, next);
  }
  return gathered;
}

}  // namespace

Dataset::Dataset(const training::TrainableModel& model, const Json& inputs,
                 const std::string& target) {
  for (const auto& [name, path] : inputs.items()) {
    const bool is_known = std::ranges::count(model.inputs, name, &onnx::ValueInfo::name) > 0;
    if (!name.empty() && !is_known) no_such_name("input", name, model.inputs);
  }
  std::string first_path;
  const auto read = [&](const std::string& path, DType expected) {
    Tensor samples = read_samples(path, expected);
    if (rows_.empty()) first_path = path;
    if (rows_.empty()) rows_.resize(samples.dims()[0]);
    if (samples.dims()[0] != size()) {
      fail(ErrorCode::kInvalidArgument, "\"{}\" has {} samples, but \"{}\" has {}", path,
           samples.dims()[0], first_path, size());
    }
    return samples;
  };
  for (const onnx::ValueInfo& input : model.inputs) {
    const std::string path = file_for(input, inputs, model.inputs.size());
    const DType dtype = input.type.dtype;
    const Tensor samples = with_declared_ones(read(path, dtype), input.type);
    inputs_.push_back(is_float(dtype) ? samples : as_whole_numbers(samples, dtype, path));
    input_dtypes_.push_back(dtype);
  }
  if (!target.empty()) {
    target_ = read(target, DType::kUndefined);
    if (model.loss == autodiff::Loss::kCrossEntropy) {
      target_ = as_labels_or_probabilities(*target_, model, target);
    }
  }
  std::iota(rows_.begin(), rows_.end(), 0);
}

Dataset Dataset::shuffled(uint64_t seed) const {
  Dataset result = *this;
  std::mt19937_64 engine(seed);
  for (size_t left = rows_.size(); left > 1; --left) {
    std::swap(result.rows_[left - 1], result.rows_[engine() % left]);
  }
  return result;
}

Dataset Dataset::part(int64_t begin, int64_t count) const {
  Dataset result = *this;
  result.rows_.assign(rows_.begin() + begin, rows_.begin() + begin + count);
  return result;
}

OwnedBatch Dataset::batch(int64_t begin, int64_t count) const {
  const IntSpan rows = IntSpan(rows_).subspan(begin, std::min(count, size() - begin));
  OwnedBatch batch;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    batch.inputs.emplace_back(convert(gather_rows(inputs_[i], rows), input_dtypes_[i]));
  }
  if (target_) batch.target = gather_rows(*target_, rows);
  return batch;
}

}  // namespace azl::tools
