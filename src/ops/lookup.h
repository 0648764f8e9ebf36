// Operators that look elements up in a table that is fixed at load. Keys are strings or numbers;
// NaN matches NaN, and of equal keys the last counts.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace azl {

// A one-dimensional tensor as an attribute.
struct Keys {
  Tensor tensor;

  bool operator==(const Keys& other) const { return identical(tensor, other.tensor); }
};

// The int64 position of each element among the keys. An element that is not among them is an error
// if `must_find`, and otherwise gives the number of keys.
struct FindKeys {
  static constexpr std::string_view kName = "find_keys";

  Keys keys;
  bool must_find = false;

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const FindKeys&) const = default;
};

// Each element as float32 zeros along a new last axis, with a 1 at the position that FindKeys
// gives.
struct EncodeOneHot {
  static constexpr std::string_view kName = "encode_one_hot";

  FindKeys search;

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const EncodeOneHot&) const = default;
};

// How often each n-gram occurs along the last axis, which becomes one of `width` float32 counts.
struct CountNgrams {
  static constexpr std::string_view kName = "count_ngrams";

  // The `length` tokens from `start` on, counted at `column`.
  struct Ngram {
    int64_t start;
    int64_t length;
    int64_t column;

    bool operator==(const Ngram&) const = default;
  };

  Keys tokens;
  std::vector<Ngram> ngrams;
  int64_t width;
  int64_t most_skipped;  // Between each token of an occurrence and the next, the same number.

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const CountNgrams&) const = default;
};

// Each row of a float32 matrix as a map from the keys, in one sequence.
struct ZipMap {
  static constexpr std::string_view kName = "zip_map";

  Keys keys;

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const ZipMap&) const = default;
};

// A map's values as one row, each at the position of its key and the rest zero. Other keys are
// ignored. The result is opaque, since only a run reveals the type of the values.
struct VectorizeMap {
  static constexpr std::string_view kName = "vectorize_map";

  Keys keys;

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const VectorizeMap&) const = default;
};

// The values of a map from integers as one row of type `to`: in the order of their keys or, given a
// `width`, each at the position that is its key, with zeros between.
struct CastMap {
  static constexpr std::string_view kName = "cast_map";

  DType to;
  std::optional<int64_t> width;

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const CastMap&) const = default;
};

}  // namespace azl
