// Sequences and optionals. SequenceMap is with the other operators that have subgraphs.
#include "ops/sequence.h"

#include "import/operator_table.h"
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

Value split_to_sequence(NodeContext& node) {
  const Value x = node.input(0);
  Value sizes = node.has_input(1) ? node.input(1) : dim_scalar(node.graph(), 1);
  if (is_integer(sizes.dtype())) sizes = cast(sizes, DType::kInt64);
  const int axis = normalize_axis(node.int_attribute("axis", 0), x.rank());
  const bool keeps_axis = node.has_input(1) || node.flag("keepdims", true);
  return emit(SplitToSequence{axis, keeps_axis}, {x, sizes});
}

Value concat_from_sequence(NodeContext& node) {
  return concat_sequence(node.any_input(0), node.int_attribute("axis"), node.flag("new_axis"));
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
      {kOnnx, "SplitToSequence", 11, split_to_sequence},
  };
  table.insert(table.end(), std::begin(rows), std::end(rows));
}

}  // namespace azl::import
