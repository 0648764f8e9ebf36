#include "session/loaded_model.h"

#include <algorithm>
#include <unordered_set>

#include "cpu/provider.h"
#include "import/model.h"
#include "runtime/pack_file.h"
#include "session/input_check.h"
#include "session/weight_cache.h"

namespace azl {
namespace {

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

ModelInputs find_inputs(const onnx::Model& model, const SessionOptions& options) {
  std::unordered_set<std::string_view> initialized;
  for (const onnx::Initializer& initializer : model.graph.initializers) {
    initialized.insert(initializer.name);
  }
  ModelInputs inputs{model.graph.inputs};
  for (onnx::ValueInfo& input : inputs.all) override_sizes(input.type, options);
  const auto overridable = std::stable_partition(
      inputs.all.begin(), inputs.all.end(),
      [&](const onnx::ValueInfo& input) { return !initialized.contains(input.name); });
  inputs.required_count = overridable - inputs.all.begin();
  // Before version 4 every initializer had to be listed as an input, and was still a constant.
  if (model.ir_version < 4) inputs.all.erase(overridable, inputs.all.end());
  return inputs;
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

}  // namespace

LoadedModel::LoadedModel(onnx::Model loaded, const SessionOptions& options)
    : model(std::move(loaded)),
      inputs(find_inputs(model, options)),
      memory_limit(options.memory_limit),
      pipeline(options),
      source(import::import_model(model, inputs.all, inputs.required_count,
                                  cpu::make_evaluator(pipeline.threads(), memory_limit))),
      variants(source, pipeline) {
  const std::unique_ptr<PackFile> file = open_pack_file(options, pipeline.threads());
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
  const auto misaligned = [](const Datum& x) { return x.is_tensor() && !x.tensor().is_aligned(); };
  if (given.size() < declared.size() || std::any_of(given.begin(), given.end(), misaligned)) {
    for (const Datum& x : given) spare.push_back(misaligned(x) ? deep_copy(x) : x);
    spare.resize(declared.size());
    given = spare;
  }
  for (size_t i = 0; i < declared.size(); ++i) {
    if (i < inputs.required_count || !given[i].is_none()) check_input(declared[i], given[i]);
  }
  return given;
}

void unshare(Datum& result) {
  const bool alone = result.is_tensor() && result.tensor().storage().use_count() == 1 &&
                     result.tensor().dtype() != DType::kString;
  if (!alone) result = deep_copy(result);
}

}  // namespace azl
