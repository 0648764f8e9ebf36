// Operators that read, write or find elements by position. Indices are int32 or int64; a negative
// one counts from the end, and one out of range is an error.
#pragma once

#include "ir/graph.h"

namespace azl {

// Operands: data, and indices of the same rank. Each index replaces its own coordinate on `axis`.
struct GatherElements {
  static constexpr std::string_view kName = "gather_elements";

  int axis;

  Types infer(Graph& graph, ValueSpan inputs) const;
  size_t moved_operands(size_t /*count*/) const { return 1; }
  std::string describe() const { return formatted("axis {}", axis); }
  bool operator==(const GatherElements&) const = default;
};

// Operands: data, and indices whose last axis, of static size, holds coordinates of slices. The two
// share their first `batch_axes` axes.
struct GatherSlices {
  static constexpr std::string_view kName = "gather_slices";

  int batch_axes = 0;

  Types infer(Graph& graph, ValueSpan inputs) const;
  size_t moved_operands(size_t /*count*/) const { return 1; }
  bool operator==(const GatherSlices&) const = default;
};

// How updates meet what is in their place. They apply in order, so under kReplace the last stays.
enum class Update : uint8_t { kReplace, kAdd, kMultiply, kMinimum, kMaximum, kMean };

// The inverses of the two gathers. Operands: data, updates, indices.
struct ScatterElements {
  static constexpr std::string_view kName = "scatter_elements";

  int axis;
  Update update = Update::kReplace;

  Types infer(Graph& graph, ValueSpan inputs) const;
  size_t moved_operands(size_t /*count*/) const { return 2; }
  bool operator==(const ScatterElements&) const = default;
};

struct ScatterSlices {
  static constexpr std::string_view kName = "scatter_slices";

  Update update = Update::kReplace;

  Types infer(Graph& graph, ValueSpan inputs) const;
  size_t moved_operands(size_t /*count*/) const { return 2; }
  bool operator==(const ScatterSlices&) const = default;
};

// Operands: a stack of matrices, and the int64 offset of a diagonal, positive above the main one.
// Keeps the elements on it and on one side of it; the others become zero.
struct Triangle {
  static constexpr std::string_view kName = "triangle";

  bool upper;

  Types infer(Graph& graph, ValueSpan inputs) const;
  size_t moved_operands(size_t /*count*/) const { return 1; }
  bool operator==(const Triangle&) const = default;
};

// The int64 coordinates, as [rank, count], of the elements that are not false, zero or "".
// The operand is boolean, complex or of strings.
struct NonZero {
  static constexpr std::string_view kName = "nonzero";

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const NonZero&) const = default;
};

// The int64 positions of the `count` largest or smallest elements along the last axis, the most
// extreme first. Equal elements keep their order, and NaN is above every number.
struct TopIndices {
  static constexpr std::string_view kName = "top_indices";

  Dim count;
  bool largest;

  Types infer(Graph& graph, ValueSpan inputs) const;
  Shape parameters() const { return {count}; }
  bool operator==(const TopIndices&) const = default;
};

// Finds the distinct rows of a matrix, in ascending order or else in order of appearance. The int64
// outputs are where each first appears, which of them each row is, and how often each appears.
struct UniqueRows {
  static constexpr std::string_view kName = "unique_rows";

  bool sorted;

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const UniqueRows&) const = default;
};

// max(ceil((limit - start) / step), 0) as an int64, for scalar operands start, limit and step.
struct RangeLength {
  static constexpr std::string_view kName = "range_length";

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const RangeLength&) const = default;
};

// Operands: int64 values, and rank-0 bounds. Gives the values, or fails if one is out of bounds.
struct RequireWithin {
  static constexpr std::string_view kName = "require_within";

  std::string what;

  Types infer(Graph& /*graph*/, ValueSpan inputs) const { return {inputs[0].type()}; }
  bool operator==(const RequireWithin&) const = default;
};

Value gather_elements(Value data, Value indices, int64_t axis);
Value gather_slices(Value data, Value indices, int64_t batch_axes = 0);
Value scatter_elements(Value data, Value indices, Value updates, int64_t axis,
                       Update update = Update::kReplace);
Value scatter_slices(Value data, Value indices, Value updates, Update update = Update::kReplace);
Value nonzero(Value x);

// Integer `values` as int64. `what` names one of them in the error. Both bounds are allowed.
Value require_within(Value values, const Dim& lowest, const Dim& highest, std::string what);

// The int64 values 0, 1, ..., size - 1 along `axis` of a tensor whose other sizes are 1.
Value iota_along(Graph& graph, const Dim& size, int axis, int rank);

// Zeros, false or empty strings.
Value zeros(Graph& graph, Shape shape, DType dtype);

}  // namespace azl
