// Appending to a cache of keys or values in which each batch entry has a length of its own.
#pragma once

#include "ir/graph.h"

namespace azl {

// Operands: the past, [batch, head, any, size]; new rows, [batch, head, any, size]; and int64
// [batch], how many past rows each entry keeps. The result has `length` rows: those kept, the new
// ones, then zeros. It is an error if they do not fit.
struct AppendToCache {
  static constexpr std::string_view kName = "append_to_cache";

  Dim length;

  Types infer(Graph& graph, ValueSpan inputs) const;
  Shape parameters() const { return {length}; }
  size_t moved_operands(size_t /*count*/) const { return 2; }
  bool operator==(const AppendToCache&) const = default;
};

// The same in place, for state that is kept between runs. The first operand is a buffer whose first
// `past_length` rows are the past. The result is that buffer if it has room and the new rows land
// on nothing but zeros, so a run that fails later loses nothing; otherwise it is a copy. In place,
// rows of the past that lie beyond the new ones are left as they are.
struct GrowCache {
  static constexpr std::string_view kName = "grow_cache";
  static constexpr bool kNeverFolds = true;

  Dim length;
  Dim past_length;

  Types infer(Graph& graph, ValueSpan inputs) const;
  Shape parameters() const { return {length, past_length}; }
  bool operator==(const GrowCache&) const = default;
};

// A null `past` is an empty one. `kept` may be a scalar.
Value append_to_cache(Value past, Value rows, Value kept, Dim length);

}  // namespace azl
