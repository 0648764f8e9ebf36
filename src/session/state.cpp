#include "session/state.h"

#include <algorithm>

#include "cpu/copy.h"
#include "session/input_check.h"
#include "session/loaded_model.h"
#include "tensor/device.h"

namespace azl {
namespace {

using NamedLinks = std::span<const std::pair<std::string, std::string>>;

std::optional<size_t> position_of(const std::vector<onnx::ValueInfo>& values,
                                  std::string_view name) {
  const auto found = std::find_if(values.begin(), values.end(),
                                  [&](const onnx::ValueInfo& value) { return value.name == name; });
  return found != values.end() ? std::optional<size_t>(found - values.begin()) : std::nullopt;
}

std::vector<StateLink> decoder_links(const LoadedModel& model) {
  constexpr std::string_view kPresent = "present";
  std::vector<StateLink> links;
  const std::vector<onnx::ValueInfo>& outputs = model.model.graph.outputs;
  for (size_t output = 0; output < outputs.size(); ++output) {
    if (!outputs[output].name.starts_with(kPresent)) continue;
    const std::string ending = outputs[output].name.substr(kPresent.size());
    std::optional<size_t> input = position_of(model.inputs.all, "past_key_values" + ending);
    if (!input) input = position_of(model.inputs.all, "past" + ending);
    if (input) links.push_back({output, *input});
  }
  if (links.empty()) {
    fail(ErrorCode::kInvalidArgument,
         "no output \"present...\" has an input \"past...\" to match; name the links");
  }
  return links;
}

std::vector<StateLink> find_links(const LoadedModel& model, NamedLinks names) {
  if (names.empty()) return decoder_links(model);
  std::vector<StateLink> links;
  for (const auto& [output_name, input_name] : names) {
    const std::optional<size_t> output = position_of(model.model.graph.outputs, output_name);
    const std::optional<size_t> input = position_of(model.inputs.all, input_name);
    if (!output) fail(ErrorCode::kInvalidArgument, "the model has no output \"{}\"", output_name);
    if (!input) fail(ErrorCode::kInvalidArgument, "the model has no input \"{}\"", input_name);
    for (const StateLink& link : links) {
      if (link.output != *output && link.input != *input) continue;
      fail(ErrorCode::kInvalidArgument, "\"{}\" or \"{}\" is linked twice", output_name,
           input_name);
    }
    links.push_back({*output, *input});
  }
  return links;
}

class GrowingSource final : public GraphSource {
 public:
  GrowingSource(std::shared_ptr<const GraphSource> plain, std::vector<GrowingLink> links)
      : plain_(std::move(plain)), links_(std::move(links)) {}

  std::string key(std::span<const Datum> inputs) const override {
    return plain_->key(inputs.first(inputs.size() - links_.size()));
  }

  Graph build(std::span<const Datum> inputs, bool speculate) const override {
    return grow_in_place(plain_->build(inputs.first(inputs.size() - links_.size()), speculate),
                         links_);
  }

 private:
  std::shared_ptr<const GraphSource> plain_;
  std::vector<GrowingLink> links_;
};

std::string declared_name(const onnx::Type& type, size_t axis) {
  return type.shape && axis < type.shape->size() ? (*type.shape)[axis].name : "";
}

// The inferred sizes decide where there are any, and otherwise the declared names.
std::vector<AxisChange> axis_changes(const LoadedModel& model, const Graph& graph, StateLink link) {
  const onnx::Type& declared = model.inputs.all[link.input].type;
  const Value input = graph.inputs()[link.input];
  const Value output = graph.outputs()[link.output];
  std::vector<AxisChange> changes(declared.shape ? declared.shape->size() : 0);
  const bool inferred = input.rank() == changes.size() && output.rank() == changes.size();
  for (size_t axis = 0; axis < changes.size(); ++axis) {
    const std::string before = declared_name(declared, axis);
    const std::string after = declared_name(model.model.graph.outputs[link.output].type, axis);
    const bool named = !before.empty() && !after.empty();
    if ((named && before == after) || (inferred && graph.same(input.dim(axis), output.dim(axis)))) {
      changes[axis] = AxisChange::kKeepsSize;
    } else {
      changes[axis] = named || inferred ? AxisChange::kChangesSize : AxisChange::kUnknown;
    }
  }
  return changes;
}

const LinkedPrograms& programs_for(const LoadedModel& model, std::vector<StateLink> links) {
  const std::lock_guard lock(model.linking);
  for (const LinkedPrograms& programs : model.linked) {
    if (programs.links == links) return programs;
  }
  const Graph graph = model.usual_graph();
  std::vector<GrowingLink> growing;
  std::vector<std::vector<AxisChange>> changes;
  for (const auto [output, input] : links) {
    changes.push_back(axis_changes(model, graph, {output, input}));
    // Growing in place is the CPU's, and would bring a device's values to the host.
    if (model.pipeline.device() != nullptr) continue;
    if (const auto axis = growth_axis(graph.inputs()[input], graph.outputs()[output])) {
      growing.push_back({input, output, *axis});
    }
  }
  auto variants = std::make_unique<Variants>(std::make_shared<GrowingSource>(model.source, growing),
                                             model.pipeline);
  return model.linked.emplace_back(LinkedPrograms{std::move(links), std::move(growing),
                                                  std::move(changes), std::move(variants)});
}

// The size that the given inputs have along an axis of this name.
std::optional<int64_t> named_size(const std::string& name, const LoadedModel& model,
                                  std::span<const Datum> inputs) {
  for (size_t i = 0; i < inputs.size() && !name.empty(); ++i) {
    const auto& shape = model.inputs.all[i].type.shape;
    if (!shape || !inputs[i].is_tensor()) continue;
    const Ints& dims = inputs[i].tensor().dims();
    for (size_t axis = 0; axis < std::min(shape->size(), dims.size()); ++axis) {
      if ((*shape)[axis].name == name) return dims[axis];
    }
  }
  return std::nullopt;
}

// A wrong guess would silently put a row of zeros into a cache, so an unknown axis is an error.
int64_t starting_size(const onnx::ValueInfo& input, size_t axis, AxisChange change,
                      std::optional<int64_t> size_elsewhere) {
  if (size_elsewhere) return *size_elsewhere;
  if (change != AxisChange::kUnknown) return change == AxisChange::kKeepsSize ? 1 : 0;
  fail(ErrorCode::kInvalidArgument,
       "the model does not say how long axis {} of \"{}\" starts; give that input to the first run",
       axis, input.name);
}

// As `unshare`, but a tensor stays on its device.
void make_own(Datum& value) {
  const Device* device = value.is_tensor() ? value.tensor().device() : nullptr;
  if (device == nullptr) return unshare(value);
  if (value.tensor().storage().use_count() == 1) return;
  Tensor copy = device->allocate(value.tensor().dtype(), value.tensor().dims());
  device->copy(value.tensor(), copy);
  value = std::move(copy);
}

}  // namespace

State::State(const Session& session, NamedLinks links)
    : model_(&session.loaded()),
      programs_(&programs_for(*model_, find_links(*model_, links))),
      kept_(programs_->links.size()) {}

const std::vector<StateLink>& State::links() const {
  return programs_->links;
}

State::Kept State::starting_value(size_t link, std::span<const Datum> inputs) const {
  const size_t input = links()[link].input;
  Kept kept;
  for (const GrowingLink& growing : programs_->growing) {
    if (growing.input == input) kept.axis = growing.axis;
  }
  const onnx::Type& type = model_->inputs.all[input].type;
  if (input < inputs.size() && !inputs[input].is_none()) {
    check_input(model_->inputs.all[input], inputs[input]);
    kept.buffer = inputs[input].is_tensor() ? on_device(inputs[input].tensor(), nullptr).clone()
                                            : inputs[input];
  } else if (input < model_->inputs.required_count && type.kind == onnx::Type::Kind::kTensor &&
             type.shape) {
    Ints dims;
    for (const onnx::Dimension& dimension : *type.shape) {
      const size_t axis = dims.size();
      if (dimension.size || static_cast<int>(axis) == kept.axis) {
        dims.push_back(dimension.size.value_or(0));
        continue;
      }
      dims.push_back(starting_size(model_->inputs.all[input], axis, programs_->changes[link][axis],
                                   named_size(dimension.name, *model_, inputs)));
    }
    kept.buffer = Tensor::zeros(type.dtype, std::move(dims));
  }
  if (kept.axis >= 0) kept.length = kept.buffer.tensor().dims()[kept.axis];
  return kept;
}

void State::run(std::span<const Datum> inputs, std::span<Datum> outputs,
                const RunOptions& options) {
  std::vector<Kept> next = kept_;
  std::vector<Datum> operands(inputs.begin(), inputs.end());
  operands.resize(model_->inputs.all.size());
  std::vector<Datum> buffers;
  for (size_t link = 0; link < next.size(); ++link) {
    Kept& kept = next[link];
    Datum& operand = operands[links()[link].input];
    if (kept.buffer.is_none() || !operand.is_none()) kept = starting_value(link, inputs);
    operand = kept.buffer;
    if (kept.axis < 0) continue;
    const Tensor& buffer = kept.buffer.tensor();
    Ints dims = buffer.dims();
    dims[kept.axis] = kept.length;
    operand = Tensor(buffer.dtype(), std::move(dims), nullptr, nullptr);
    buffers.emplace_back(buffer);
  }
  std::vector<Datum> spare;
  if (model_->checked(operands, spare).data() != operands.data()) operands = std::move(spare);
  operands.insert(operands.end(), buffers.begin(), buffers.end());

  std::vector<Datum> results(outputs.size() + buffers.size());
  RunContext run(model_->pipeline.threads(), options, model_->memory_limit);
  programs_->variants->run(operands, results, run);

  size_t length = outputs.size();
  for (size_t link = 0; link < next.size(); ++link) {
    next[link].buffer = std::exchange(results[links()[link].output], {});
    if (next[link].axis >= 0) next[link].length = results[length++].tensor().dims()[1];
  }
  // A buffer that grew in place is shared until every other reference to it is gone.
  operands.clear();
  buffers.clear();
  kept_ = std::move(next);
  for (size_t i = 0; i < outputs.size(); ++i) {
    unshare(results[i]);
    outputs[i] = std::move(results[i]);
  }
  for (Kept& kept : kept_) make_own(kept.buffer);
}

Datum State::value(size_t link) const {
  const Kept& kept = kept_.at(link);
  if (kept.axis < 0) {
    Datum copy = kept.buffer.is_tensor() ? on_device(kept.buffer.tensor(), nullptr) : kept.buffer;
    unshare(copy);
    return copy;
  }
  const Tensor& buffer = kept.buffer.tensor();
  Ints dims = buffer.dims();
  dims[kept.axis] = kept.length;
  const Tensor copy(buffer.dtype(), dims);
  cpu::copy_elements(
      {buffer.data(), copy.dtype(), copy.count(), dims, dense_strides(buffer.dims())},
      {copy.data(), copy.dtype(), copy.count(), dims, dense_strides(dims)},
      model_->pipeline.threads());
  return copy;
}

void State::reset() {
  kept_.assign(kept_.size(), {});
}

}  // namespace azl
