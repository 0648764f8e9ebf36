// Operators that work on each element of a string tensor, or that make one from numbers.
#pragma once

#include <string>

#include "ir/graph.h"

namespace azl {

// Floats get the fewest digits that read back as the same value; the rest are "NaN", "INF", "-INF".
struct CastToString {
  static constexpr std::string_view kName = "cast_to_string";

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const CastToString&) const = default;
};

// To a numeric or boolean type. A string that is not a number is an error.
struct CastFromString {
  static constexpr std::string_view kName = "cast_from_string";

  DType to;

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const CastFromString&) const = default;
};

// The operands of these two have one shape.
struct StringsEqual {
  static constexpr std::string_view kName = "strings_equal";

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const StringsEqual&) const = default;
};

struct JoinStrings {
  static constexpr std::string_view kName = "join_strings";

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const JoinStrings&) const = default;
};

// Whether the whole of each string matches a pattern in RE2's syntax.
struct MatchStrings {
  static constexpr std::string_view kName = "match_strings";

  std::string pattern;

  Types infer(Graph& graph, ValueSpan inputs) const;
  std::string describe() const { return pattern; }
  bool operator==(const MatchStrings&) const = default;
};

// Outputs: the parts of each string along a new last axis, padded with empty strings, and how many
// each string has. An empty delimiter stands for any run of white space.
struct SplitStrings {
  static constexpr std::string_view kName = "split_strings";

  std::string delimiter;
  int64_t most_splits;

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const SplitStrings&) const = default;
};

// Drops the stop words from a [C] or [1, C] tensor and changes the case of the rest. Where nothing
// is left, the result is one empty string.
struct NormalizeStrings {
  static constexpr std::string_view kName = "normalize_strings";

  enum class Case : uint8_t { kKeep, kLower, kUpper };

  Case change;
  std::vector<std::string> stop_words;
  bool is_case_sensitive;

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const NormalizeStrings&) const = default;
};

Value cast_to_string(Value x);
Value cast_from_string(Value x, DType to);

// These two broadcast.
Value strings_equal(Value a, Value b);
Value join_strings(Value a, Value b);

}  // namespace azl
