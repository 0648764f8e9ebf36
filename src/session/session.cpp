#include "session/session.h"

#include <algorithm>
#include <cstring>

#include "ir/printer.h"
#include "session/loaded_model.h"

namespace azl {
namespace {

bool overlap(const Tensor& a, const Tensor& b) {
  const auto start = [](const Tensor& tensor) {
    return reinterpret_cast<uintptr_t>(tensor.data());
  };
  return start(a) < start(b) + b.byte_size() && start(b) < start(a) + a.byte_size();
}

// Whether kernels may write straight into a caller's buffer.
bool is_usable(const Tensor& buffer, std::span<const Datum> inputs) {
  return buffer.is_aligned() && std::none_of(inputs.begin(), inputs.end(), [&](const Datum& input) {
           return input.is_tensor() && overlap(buffer, input.tensor());
         });
}

void check_buffer(const Datum& result, const Tensor& buffer, const std::string& name) {
  if (!result.is_tensor() || result.tensor().dtype() != buffer.dtype() ||
      result.tensor().dims() != buffer.dims() || buffer.dtype() == DType::kString) {
    fail(ErrorCode::kInvalidArgument, "the output \"{}\" is {}, but its buffer is {}", name, result,
         buffer);
  }
}

void run_into_buffers(const LoadedModel& loaded, std::span<const Datum> given,
                      std::span<Datum> outputs, RunContext& run) {
  std::vector<Datum> results(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].is_tensor()) continue;
    const Tensor& buffer = outputs[i].tensor();
    if (is_usable(buffer, given))
      results[i] = Tensor(buffer.dtype(), buffer.dims(), buffer.data(), nullptr);
  }
  loaded.variants.run(given, results, run);

  // Every result is safe from the copies before the first is made.
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].is_tensor())
      check_buffer(results[i], outputs[i].tensor(), loaded.model.graph.outputs[i].name);
    if (!outputs[i].is_tensor() || results[i].tensor().data() != outputs[i].tensor().data())
      unshare(results[i]);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].is_tensor()) {
      outputs[i] = std::move(results[i]);
    } else if (const Tensor& result = results[i].tensor();
               result.count() > 0 && result.data() != outputs[i].tensor().data()) {
      std::memcpy(outputs[i].tensor().data(), result.data(), result.byte_size());
    }
  }
}

}  // namespace

Session::Session(onnx::Model model, SessionOptions options)
    : loaded_(std::make_unique<LoadedModel>(std::move(model), options)) {}

Session::~Session() = default;

const onnx::Model& Session::model() const {
  return loaded_->model;
}

const std::vector<std::string>& Session::providers() const {
  return loaded_->pipeline.provider_names();
}

const std::vector<onnx::ValueInfo>& Session::inputs() const {
  return loaded_->inputs.all;
}

size_t Session::required_input_count() const {
  return loaded_->inputs.required_count;
}

const std::vector<onnx::ValueInfo>& Session::outputs() const {
  return loaded_->model.graph.outputs;
}

void Session::run(std::span<const Datum> inputs, std::span<Datum> outputs,
                  const RunOptions& options) const {
  AZL_ASSERT(outputs.size() == this->outputs().size());
  std::vector<Datum> spare;
  inputs = loaded_->checked(inputs, spare);
  RunContext run(loaded_->pipeline.threads(), options, loaded_->memory_limit);
  run.poll();
  if (std::any_of(outputs.begin(), outputs.end(), [](const Datum& x) { return x.is_tensor(); })) {
    return run_into_buffers(*loaded_, inputs, outputs, run);
  }
  loaded_->variants.run(inputs, outputs, run);
  for (Datum& result : outputs) unshare(result);
}

std::string Session::plan() const {
  return to_string(loaded_->pipeline.lower(loaded_->usual_graph()));
}

}  // namespace azl
