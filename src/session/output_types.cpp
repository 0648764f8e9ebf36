#include "session/output_types.h"

#include <algorithm>
#include <map>

#include "shape/analysis.h"

namespace azl {
namespace {

using Kind = onnx::Type::Kind;

// One symbol for each name of an input's axis.
using NamedSizes = std::map<std::string, Dim, std::less<>>;

bool is_unknown(const onnx::Dimension& dimension) {
  return !dimension.size && dimension.name.empty();
}

bool has_gaps(const onnx::ValueInfo& output) {
  const onnx::Type& type = output.type;
  if (type.kind != Kind::kTensor) return type.kind == Kind::kUnknown;
  return !type.shape || std::ranges::any_of(*type.shape, is_unknown);
}

NamedSizes named_sizes(const std::vector<onnx::ValueInfo>& inputs) {
  NamedSizes sizes;
  for (const onnx::ValueInfo& input : inputs) {
    if (!input.type.shape) continue;
    for (const onnx::Dimension& dimension : *input.type.shape) {
      if (!dimension.name.empty()) sizes.emplace(dimension.name, Dim::symbol(dimension.name));
    }
  }
  return sizes;
}

onnx::Dimension describe(const Dim& size, const NamedSizes& names) {
  const std::optional<Dim> named = substitute(size, [&](const Dim& symbol) -> std::optional<Dim> {
    const auto found = names.find(to_string(symbol));
    return found != names.end() ? std::optional(found->second) : std::nullopt;
  });
  if (named && named->is_static()) return {.size = named->value()};
  if (named && named->is_symbol()) return {.name = to_string(*named)};
  return {};
}

void fill_gaps(onnx::Type& declared, const Type& inferred, const NamedSizes& names) {
  if (inferred.is_opaque()) return;
  if (declared.kind == Kind::kUnknown) declared = {Kind::kTensor, inferred.dtype};
  if (declared.kind != Kind::kTensor) return;
  std::vector<onnx::Dimension>& shape =
      declared.shape ? *declared.shape : declared.shape.emplace(inferred.shape.size());
  if (shape.size() != inferred.shape.size()) return;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (is_unknown(shape[axis])) shape[axis] = describe(inferred.shape[axis], names);
  }
}

// Without speculation, so that its shapes hold in every run.
std::optional<Graph> general_graph(const LoadedModel& loaded) {
  try {
    return loaded.source->build({}, false);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

std::vector<onnx::ValueInfo> infer_outputs(const LoadedModel& loaded) {
  std::vector<onnx::ValueInfo> outputs = loaded.model.graph.outputs;
  if (std::ranges::none_of(outputs, has_gaps)) return outputs;
  if (const std::optional<Graph> graph = general_graph(loaded)) {
    const NamedSizes names = named_sizes(loaded.inputs.all);
    for (size_t i = 0; i < outputs.size(); ++i) {
      fill_gaps(outputs[i].type, graph->outputs()[i].type(), names);
    }
  }
  return outputs;
}

}  // namespace azl
