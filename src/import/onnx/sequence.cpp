// Sequences and optionals.
#include "ops/sequence.h"

#include "import/operator_table.h"
#include "import/scope.h"
#include "import/subgraph.h"
#include "ir/constants.h"
#include "ops/elementwise.h"

namespace azl::import {
namespace {

Value sequence_empty(NodeContext& node) {
  node.dtype_attribute("dtype", DType::kFloat32);
  return make_sequence(node.graph(), {});
}

Value sequence_construct(NodeContext& node) {
  Values items = {node.any_input(0)};
  for (size_t i = 1; i < node.input_count(); ++i) items.push_back(node.any_input(i));
  return make_sequence(node.graph(), items);
}

Value item_at(NodeContext& node) {
  return sequence_at(node.any_input(0), node.input(1));
}

Value sequence_insert(NodeContext& node) {
  return emit(SequenceInsert{}, {node.any_input(0), node.any_input(1), node.optional_input(2)});
}

Value sequence_erase(NodeContext& node) {
  const Value position = node.has_input(1) ? node.input(1) : dim_scalar(node.graph(), -1);
  return emit(SequenceErase{}, {node.any_input(0), position});
}

Value sequence_length(NodeContext& node) {
  return emit(SequenceLength{}, {node.any_input(0)});
}

// The specification ignores `keepdims` where sizes are given, but PyTorch writes `unbind` so.
bool is_unbind(const NodeContext& node, Value sizes) {
  return node.scope().environment().library->model().producer_name == "pytorch" &&
         sizes.rank() == 0 && scalar_value(sizes) == 1;
}

Value split_to_sequence(NodeContext& node) {
  const Value x = node.input(0);
  Value sizes = node.has_input(1) ? node.input(1) : dim_scalar(node.graph(), 1);
  if (is_integer(sizes.dtype())) sizes = cast(sizes, DType::kInt64);
  const int axis = normalize_axis(node.int_attribute("axis", 0), x.rank());
  const bool may_drop_axis = !node.has_input(1) || is_unbind(node, sizes);
  const bool keeps_axis = !may_drop_axis || node.flag("keepdims", true);
  return emit(SplitToSequence{axis, keeps_axis}, {x, sizes});
}

Value concat_from_sequence(NodeContext& node) {
  return concat_sequence(node.any_input(0), node.int_attribute("axis"), node.flag("new_axis"));
}

// The body's inputs for each step, where every input is a tensor or a short sequence of known
// items.
std::optional<std::vector<Values>> known_samples(const NodeContext& node) {
  constexpr size_t kMostUnrolled = 16;
  const std::optional<Values> first = known_items(node.any_input(0));
  if (!first || first->size() > kMostUnrolled) return std::nullopt;
  std::vector<Values> samples(first->size());
  for (size_t i = 0; i < node.input_count(); ++i) {
    const Value input = node.any_input(i);
    const std::optional<Values> items =
        input.type().is_opaque() ? known_items(input) : Values(samples.size(), input);
    if (!items || items->size() != samples.size()) return std::nullopt;
    for (size_t step = 0; step < samples.size(); ++step) samples[step].push_back((*items)[step]);
  }
  return samples;
}

Values map_as_loop(const NodeContext& node, const onnx::Graph& source, const Values& empty) {
  const Value length = emit(SequenceLength{}, {node.any_input(0)});
  const auto body = [&](Subgraph& subgraph, Value step, const LoopStep& previous) {
    Scope scope = subgraph.scope_for(source);
    for (size_t i = 0; i < node.input_count(); ++i) {
      Value input = subgraph.capture(node.any_input(i));
      if (input.type().is_opaque()) {
        input = emit(SequenceSample{}, {input, step, subgraph.capture(length)});
      }
      scope.define(source.inputs[i].name, input);
    }
    Values state = scope.import_graph(source);
    for (size_t i = 0; i < state.size(); ++i) {
      state[i] = emit(SequenceInsert{}, {previous.state[i], state[i]});
    }
    return LoopStep{previous.condition, state};
  };
  return build_loop(node.scope(), length, {}, empty, body);
}

Values sequence_map(NodeContext& node) {
  const onnx::Graph& source = node.graph_attribute("body");
  if (source.inputs.size() != node.input_count()) {
    fail("the body takes {} inputs, not {}", source.inputs.size(), node.input_count());
  }
  Values results(source.outputs.size(), make_sequence(node.graph(), {}));
  const std::optional<std::vector<Values>> samples = known_samples(node);
  if (!samples) return map_as_loop(node, source, results);
  for (const Values& sample : *samples) {
    const Values items = inline_graph(node, source, sample);
    for (size_t i = 0; i < results.size(); ++i) {
      results[i] = emit(SequenceInsert{}, {results[i], items[i]});
    }
  }
  return results;
}

Value make_optional(NodeContext& node) {
  if (node.has_input(0)) return node.any_input(0);
  return node.graph().add(make_op(EmptyOptional{}), {}).front();
}

Value optional_has_element(NodeContext& node) {
  if (!node.has_input(0)) return scalar(node.graph(), 0, DType::kBool);
  return emit(HasElement{}, {node.any_input(0)});
}

Value optional_get_element(NodeContext& node) {
  return emit(GetElement{}, {node.any_input(0)});
}

}  // namespace

void add_sequence_operators(OperatorTable& table) {
  const OperatorRow rows[] = {
      {kOnnx, "ConcatFromSequence", 11, concat_from_sequence},
      {kOnnx, "Optional", 15, make_optional},
      {kOnnx, "OptionalGetElement", 15, optional_get_element},
      {kOnnx, "OptionalHasElement", 15, optional_has_element},
      {kOnnx, "SequenceAt", 11, item_at},
      {kOnnx, "SequenceConstruct", 11, sequence_construct},
      {kOnnx, "SequenceEmpty", 11, sequence_empty},
      {kOnnx, "SequenceErase", 11, sequence_erase},
      {kOnnx, "SequenceInsert", 11, sequence_insert},
      {kOnnx, "SequenceLength", 11, sequence_length},
      {kOnnx, "SequenceMap", 17, sequence_map},
      {kOnnx, "SplitToSequence", 11, split_to_sequence},
  };
  table.insert(table.end(), std::begin(rows), std::end(rows));
}

}  // namespace azl::import
