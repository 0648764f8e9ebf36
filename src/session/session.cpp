#include "session/session.h"

#include <algorithm>
#include <cstring>
#include <unordered_set>

#include "cpu/provider.h"
#include "import/model.h"
#include "ir/printer.h"
#include "runtime/variants.h"
#include "session/input_check.h"
#include "session/pipeline.h"

namespace azl {
namespace {

struct Inputs {
  std::vector<onnx::ValueInfo> all;
  size_t required_count = 0;
};

void override_sizes(onnx::Type& type, const SessionOptions& options) {
  if (!type.shape) return;
  for (onnx::Dimension& dimension : *type.shape) {
    for (const auto& [name, size] : options.dim_overrides) {
      if (size < 0)
        fail(ErrorCode::kInvalidArgument, "the size of \"{}\" cannot be {}", name, size);
      if (!dimension.size && dimension.name == name) dimension = {size, ""};
    }
  }
}

Inputs find_inputs(const onnx::Model& model, const SessionOptions& options) {
  std::unordered_set<std::string_view> initialized;
  for (const onnx::Initializer& initializer : model.graph.initializers) {
    initialized.insert(initializer.name);
  }
  Inputs inputs{model.graph.inputs};
  for (onnx::ValueInfo& input : inputs.all) override_sizes(input.type, options);
  const auto overridable = std::stable_partition(
      inputs.all.begin(), inputs.all.end(),
      [&](const onnx::ValueInfo& input) { return !initialized.contains(input.name); });
  inputs.required_count = overridable - inputs.all.begin();
  // Before version 4 every initializer had to be listed as an input, and was still a constant.
  if (model.ir_version < 4) inputs.all.erase(overridable, inputs.all.end());
  return inputs;
}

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

Datum deep_copy(const Datum& datum) {
  if (datum.is_tensor()) return datum.tensor().clone();
  if (datum.is_map()) return Datum(Map{datum.map().keys.clone(), datum.map().values.clone()});
  if (datum.is_none()) return {};
  Sequence items;
  items.reserve(datum.sequence().size());
  for (const Datum& item : datum.sequence()) items.push_back(deep_copy(item));
  return Datum(std::move(items));
}

// A result that is an input, a constant or another result must not be the caller's to change.
void unshare(Datum& result) {
  const bool alone = result.is_tensor() && result.tensor().storage().use_count() == 1 &&
                     result.tensor().dtype() != DType::kString;
  if (!alone) result = deep_copy(result);
}

void check_buffer(const Datum& result, const Tensor& buffer, const std::string& name) {
  if (!result.is_tensor() || result.tensor().dtype() != buffer.dtype() ||
      result.tensor().dims() != buffer.dims() || buffer.dtype() == DType::kString) {
    fail(ErrorCode::kInvalidArgument, "the output \"{}\" is {}, but its buffer is {}", name, result,
         buffer);
  }
}

}  // namespace

struct Session::State {
  State(onnx::Model loaded, const SessionOptions& options)
      : model(std::move(loaded)),
        inputs(find_inputs(model, options)),
        memory_limit(options.memory_limit),
        pipeline(options),
        source(import::import_model(model, inputs.all, inputs.required_count,
                                    cpu::make_evaluator(pipeline.threads()))),
        variants(source, pipeline) {}

  void run_into_buffers(std::span<const Datum> given, std::span<Datum> outputs,
                        RunContext& run) const;

  onnx::Model model;
  Inputs inputs;
  uint64_t memory_limit;
  Pipeline pipeline;
  std::shared_ptr<const GraphSource> source;
  Variants variants;
};

void Session::State::run_into_buffers(std::span<const Datum> given, std::span<Datum> outputs,
                                      RunContext& run) const {
  std::vector<Datum> results(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].is_tensor()) continue;
    const Tensor& buffer = outputs[i].tensor();
    if (is_usable(buffer, given))
      results[i] = Tensor(buffer.dtype(), buffer.dims(), buffer.data(), nullptr);
  }
  variants.run(given, results, run);

  // Every result is safe from the copies before the first is made.
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].is_tensor())
      check_buffer(results[i], outputs[i].tensor(), model.graph.outputs[i].name);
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

Session::Session(onnx::Model model, SessionOptions options)
    : state_(std::make_unique<State>(std::move(model), options)) {
  state_->variants.prepare();
}

Session::~Session() = default;

const onnx::Model& Session::model() const {
  return state_->model;
}

const std::vector<std::string>& Session::providers() const {
  return state_->pipeline.provider_names();
}

const std::vector<onnx::ValueInfo>& Session::inputs() const {
  return state_->inputs.all;
}

size_t Session::required_input_count() const {
  return state_->inputs.required_count;
}

const std::vector<onnx::ValueInfo>& Session::outputs() const {
  return state_->model.graph.outputs;
}

void Session::run(std::span<const Datum> inputs, std::span<Datum> outputs,
                  const RunOptions& options) const {
  const std::vector<onnx::ValueInfo>& declared = state_->inputs.all;
  AZL_ASSERT(inputs.size() <= declared.size() && outputs.size() == this->outputs().size());

  std::vector<Datum> completed;
  const auto misaligned = [](const Datum& x) { return x.is_tensor() && !x.tensor().is_aligned(); };
  if (inputs.size() < declared.size() || std::any_of(inputs.begin(), inputs.end(), misaligned)) {
    for (const Datum& x : inputs) completed.push_back(misaligned(x) ? deep_copy(x) : x);
    completed.resize(declared.size());
    inputs = completed;
  }
  for (size_t i = 0; i < declared.size(); ++i) {
    if (i < required_input_count() || !inputs[i].is_none()) check_input(declared[i], inputs[i]);
  }

  RunContext run(state_->pipeline.threads(), options, state_->memory_limit);
  run.poll();
  if (std::any_of(outputs.begin(), outputs.end(), [](const Datum& x) { return x.is_tensor(); })) {
    return state_->run_into_buffers(inputs, outputs, run);
  }
  state_->variants.run(inputs, outputs, run);
  for (Datum& result : outputs) unshare(result);
}

std::string Session::plan() const {
  try {
    return to_string(state_->pipeline.lower(state_->source->build({}, true)));
  } catch (const Error&) {
    return to_string(state_->pipeline.lower(state_->source->build({}, false)));
  }
}

}  // namespace azl
