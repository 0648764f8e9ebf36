#include "session/loaded_model.h"

#include <algorithm>
#include <unordered_set>

#include "cpu/provider.h"
#include "runtime/pack_file.h"
#include "session/input_check.h"
#include "session/overrides.h"
#include "session/weight_cache.h"
#include "tensor/placement.h"

namespace azl {
namespace {

// A copy on the host.
Datum deep_copy(const Datum& datum) {
  if (datum.is_tensor()) {
    const Tensor& tensor = datum.tensor();
    return tensor.device() != nullptr ? on_device(tensor, nullptr) : tensor.clone();
  }
  if (datum.is_map()) return Datum(Map{datum.map().keys.clone(), datum.map().values.clone()});
  if (datum.is_none()) return {};
  Sequence items;
  items.reserve(datum.sequence().size());
  for (const Datum& item : datum.sequence()) items.push_back(deep_copy(item));
  return Datum(std::move(items));
}

// Programs that are written for ONNX Runtime give a scalar as [x], since it does not check them.
bool is_wrapped_scalar(const onnx::Type& declared, const Tensor& tensor) {
  return tensor.rank() > 0 && declared.shape && declared.shape->empty() && tensor.count() == 1;
}

constexpr size_t kMostChosenOutputs = 16;

}  // namespace

ModelInputs find_inputs(const onnx::Model& model) {
  std::unordered_set<std::string_view> initialized;
  for (const onnx::Initializer& initializer : model.graph.initializers) {
    initialized.insert(initializer.name);
  }
  ModelInputs inputs{model.graph.inputs};
  const auto overridable = std::stable_partition(
      inputs.all.begin(), inputs.all.end(),
      [&](const onnx::ValueInfo& input) { return !initialized.contains(input.name); });
  inputs.required_count = overridable - inputs.all.begin();
  // Before version 4 every initializer had to be listed as an input, and was still a constant.
  if (model.ir_version < 4) inputs.all.erase(overridable, inputs.all.end());
  return inputs;
}

ChosenOutputs::ChosenOutputs(const LoadedModel& loaded, std::vector<onnx::ValueInfo> wanted)
    : outputs(std::move(wanted)),
      variants(import::import_model(loaded.model.graph, loaded.environment, loaded.inputs.all,
                                    loaded.inputs.required_count, outputs),
               loaded.pipeline) {}

LoadedModel::LoadedModel(onnx::Model loaded, const SessionOptions& options)
    : model(with_overrides(std::move(loaded), options)),
      inputs(find_inputs(model)),
      memory_limit(options.memory_limit),
      pipeline(options),
      environment(import::model_environment(
          model, cpu::make_evaluator(pipeline.threads(), memory_limit), options.custom_operators)),
      source(import::import_model(model.graph, environment, inputs.all, inputs.required_count,
                                  model.graph.outputs)),
      variants(source, pipeline) {
  const std::unique_ptr<PackFile> file =
      open_pack_file(with_overrides_identified(options), pipeline.threads());
  pipeline.constants().attach(file.get());
  variants.prepare();
  pipeline.constants().attach(nullptr);
  if (file) file->save();
}

Graph LoadedModel::usual_graph() const {
  try {
    return source->build({}, true);
  } catch (const Error&) {
    return source->build({}, false);
  }
}

std::span<const Datum> LoadedModel::checked(std::span<const Datum> given,
                                            std::vector<Datum>& spare) const {
  const std::vector<onnx::ValueInfo>& declared = inputs.all;
  AZL_ASSERT(given.size() <= declared.size());
  const auto is_usable = [&](const Datum& x) {
    if (!x.is_tensor()) return true;
    const Device* device = x.tensor().device();
    return device == nullptr ? x.tensor().is_aligned() : device == pipeline.device();
  };
  if (given.size() < declared.size() || !std::all_of(given.begin(), given.end(), is_usable)) {
    for (const Datum& x : given) spare.push_back(is_usable(x) ? x : deep_copy(x));
    spare.resize(declared.size());
    given = spare;
  }
  for (size_t i = 0; i < declared.size(); ++i) {
    if (given[i].is_tensor() && is_wrapped_scalar(declared[i].type, given[i].tensor())) {
      if (spare.empty()) spare.assign(given.begin(), given.end());
      spare[i] = spare[i].tensor().reshaped({});
      given = spare;
    }
    if (i < inputs.required_count || !given[i].is_none()) check_input(declared[i], given[i]);
  }
  return given;
}

std::shared_ptr<const ChosenOutputs> LoadedModel::choose(
    const std::vector<onnx::ValueInfo>& wanted) const {
  const std::lock_guard lock(choosing);
  const auto found = std::ranges::find_if(chosen, [&](const auto& entry) {
    return std::ranges::equal(entry->outputs, wanted, {}, &onnx::ValueInfo::name,
                              &onnx::ValueInfo::name);
  });
  if (found != chosen.end()) {
    chosen.splice(chosen.begin(), chosen, found);
  } else {
    chosen.push_front(std::make_shared<const ChosenOutputs>(*this, wanted));
  }
  if (chosen.size() > kMostChosenOutputs) chosen.pop_back();
  return chosen.front();
}

void unshare(Datum& result, const Device* device) {
  if (!result.is_tensor() || result.tensor().dtype() == DType::kString) {
    result = deep_copy(result);
    return;
  }
  const Tensor& tensor = result.tensor();
  if (tensor.device() == device && tensor.storage().use_count() == 1) return;
  Tensor copy = allocate_on(device, tensor.dtype(), tensor.dims());
  copy_elements(tensor, copy);
  result = std::move(copy);
}

}  // namespace azl
