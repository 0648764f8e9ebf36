// Sequences and optionals. Both are opaque values; an optional that has an element is that element.
//
// A sequence whose items are known at load is a MakeSequence node, and the operators that take one
// fold to its items. A position is an integer tensor of one element; a negative one counts from the
// end.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace azl {

struct MakeSequence {
  static constexpr std::string_view kName = "make_sequence";

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const MakeSequence&) const = default;
};

// Operands: a tensor, and the int64 size of every part (rank 0) or of each part (rank 1).
struct SplitToSequence {
  static constexpr std::string_view kName = "split_to_sequence";

  int axis;
  bool keeps_axis;  // If not, every part has the size 1.

  Types infer(Graph& graph, ValueSpan inputs) const;
  Value simplify(Graph& graph, ValueSpan inputs) const;
  bool operator==(const SplitToSequence&) const = default;
};

// Operands: a sequence and a position.
struct SequenceAt {
  static constexpr std::string_view kName = "sequence_at";

  Types infer(Graph& graph, ValueSpan inputs) const;
  Value simplify(Graph& graph, ValueSpan inputs) const;
  bool operator==(const SequenceAt&) const = default;
};

// What one step of a map over sequences sees of an opaque input: an item if it is a sequence, and
// otherwise all of it. Operands: the input, the step, and the length that a sequence must have.
struct SequenceSample {
  static constexpr std::string_view kName = "sequence_sample";

  Types infer(Graph& /*graph*/, ValueSpan /*inputs*/) const { return {Type::opaque()}; }
  bool operator==(const SequenceSample&) const = default;
};

// Operands: a sequence, an item, and a position, without which the item goes last.
struct SequenceInsert {
  static constexpr std::string_view kName = "sequence_insert";

  Types infer(Graph& graph, ValueSpan inputs) const;
  Value simplify(Graph& graph, ValueSpan inputs) const;
  bool operator==(const SequenceInsert&) const = default;
};

// Operands: a sequence and a position.
struct SequenceErase {
  static constexpr std::string_view kName = "sequence_erase";

  Types infer(Graph& graph, ValueSpan inputs) const;
  Value simplify(Graph& graph, ValueSpan inputs) const;
  bool operator==(const SequenceErase&) const = default;
};

struct SequenceLength {
  static constexpr std::string_view kName = "sequence_length";

  Types infer(Graph& graph, ValueSpan inputs) const;
  Value simplify(Graph& graph, ValueSpan inputs) const;
  bool operator==(const SequenceLength&) const = default;
};

// The rank of the items is unknown, so `axis` may be negative.
struct ConcatSequence {
  static constexpr std::string_view kName = "concat_sequence";

  int64_t axis;
  bool adds_axis;

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const ConcatSequence&) const = default;
};

struct EmptyOptional {
  static constexpr std::string_view kName = "empty_optional";

  Types infer(Graph& /*graph*/, ValueSpan /*inputs*/) const { return {Type::opaque()}; }
  bool operator==(const EmptyOptional&) const = default;
};

struct HasElement {
  static constexpr std::string_view kName = "has_element";

  Types infer(Graph& /*graph*/, ValueSpan /*inputs*/) const { return {{DType::kBool, {}}}; }
  Value simplify(Graph& graph, ValueSpan inputs) const;
  bool operator==(const HasElement&) const = default;
};

// Its operand, which must not be empty.
struct GetElement {
  static constexpr std::string_view kName = "get_element";

  Types infer(Graph& /*graph*/, ValueSpan inputs) const { return {inputs[0].type()}; }
  Value simplify(Graph& graph, ValueSpan inputs) const;
  bool operator==(const GetElement&) const = default;
};

Value make_sequence(Graph& graph, Values items);
Value sequence_at(Value sequence, Value position);
Value concat_sequence(Value sequence, int64_t axis, bool adds_axis);

// The items of a sequence, if they are known at load.
std::optional<Values> known_items(Value sequence);

// The index that `position` names in a sequence of `length`. Throws if it is out of range.
int64_t sequence_index(int64_t position, int64_t length, bool allows_end = false);

}  // namespace azl
