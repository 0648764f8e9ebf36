#include "passes/grow_in_place.h"

#include <unordered_map>

#include "ir/basic_ops.h"
#include "ops/append.h"
#include "ops/cache.h"
#include "ops/movement.h"
#include "passes/rewrite.h"

namespace azl {
namespace {

// What `node` makes of its first operand, done to the buffer that holds that operand.
Value grow(const Node& node, int axis, Value buffer, const Rebuilder& builder) {
  const Dim& past_length = node.input(0).dim(axis);
  const Value rows = builder.mapped(node.input(1));
  const auto* cache = node.as<AppendToCache>();
  if (cache == nullptr) return emit(Append{axis, past_length}, {buffer, rows});
  return emit(GrowCache{cache->length, past_length}, {buffer, rows, builder.mapped(node.input(2))});
}

}  // namespace

std::optional<int> growth_axis(Value input, Value output) {
  if (output.operand(0) != input) return std::nullopt;
  if (is_sub_byte(input.dtype()) || input.dtype() == DType::kString) return std::nullopt;
  // It writes among the rows of the past, which nothing else may then read.
  if (output.from<AppendToCache>() != nullptr && input.has_one_use()) return 2;
  const auto* joined = output.from<Concat>();
  if (joined == nullptr || output.node().inputs().size() != 2) return std::nullopt;
  return joined->axis;
}

Graph grow_in_place(const Graph& graph, std::span<const GrowingLink> links) {
  Rebuilder builder(graph);
  for (const Value input : graph.inputs()) builder.copy(input.node());

  Values buffers;
  std::unordered_map<const Node*, size_t> appends;  // The link that each concatenation extends.
  for (const GrowingLink& link : links) {
    const Value input = graph.inputs()[link.input];
    const Value output = graph.outputs()[link.output];
    Type roomy = input.type();
    roomy.shape[link.axis] = Dim::symbol("capacity");
    if (growth_axis(input, output) == link.axis) appends.emplace(&output.node(), buffers.size());
    buffers.push_back(builder.graph().add_input(std::move(roomy)));
    builder.bind(input, slice(buffers.back(), link.axis, 0, input.dim(link.axis)));
  }

  Values grown(links.size());
  for (const Node* node : graph.nodes()) {
    if (node->as<Input>() != nullptr) continue;
    const auto append = appends.find(node);
    if (append == appends.end()) {
      builder.copy(*node);
      continue;
    }
    const size_t i = append->second;
    const int axis = links[i].axis;
    builder.graph().set_origin(node->origin());
    grown[i] = grow(*node, axis, buffers[i], builder);
    builder.bind(node->output(), slice(grown[i], axis, 0, node->output().dim(axis)));
  }

  Values outputs = builder.mapped(graph.outputs());
  for (size_t i = 0; i < links.size(); ++i) {
    // A variant of the model may have lost the concatenation, for instance to an empty input.
    const Dim length = graph.outputs()[links[i].output].dim(links[i].axis);
    if (grown[i]) outputs[links[i].output] = grown[i];
    outputs.push_back(full(builder.graph(), {0, length}, 0, DType::kBool));
  }
  builder.graph().finish(std::move(outputs));
  return std::move(builder.graph());
}

}  // namespace azl
