// The operators that the builder and the executor themselves know.
#pragma once

#include "ir/graph.h"

namespace azl {

struct Input {
  static constexpr std::string_view kName = "input";
  static constexpr bool kNeverFolds = true;
  static constexpr bool kHasEffects = true;

  Type type;

  Types infer(Graph& /*graph*/, ValueSpan /*inputs*/) const { return {type}; }
  bool operator==(const Input&) const = default;
};

// Constants with at most this many elements are folded at once, and can be symbolic.
constexpr int64_t kSmallConstant = 64;

// A literal. Small ones are aligned and compare by content, large ones by address.
struct Constant {
  static constexpr std::string_view kName = "constant";

  Tensor tensor;

  Types infer(Graph& graph, ValueSpan inputs) const;
  std::string describe() const;
  uint64_t hash() const;
  bool operator==(const Constant& other) const;
};

// A small integer or boolean tensor whose elements are sizes.
struct DimTensor {
  static constexpr std::string_view kName = "dim_tensor";

  DType dtype;
  Ints dims;
  Shape elements;

  Types infer(Graph& /*graph*/, ValueSpan /*inputs*/) const { return {{dtype, to_shape(dims)}}; }
  Shape parameters() const { return elements; }
  std::string describe() const { return to_string(elements); }
  uint64_t hash() const;
  bool operator==(const DimTensor&) const = default;
};

// Binds a late symbol to each element of an int64 tensor. The output is empty.
struct ReadDims {
  static constexpr std::string_view kName = "read_dims";

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const ReadDims&) const = default;
};

// Two sizes must be equal. It is tested as soon as they are known, wherever it stands in the graph.
// A failed guard is no error: it means that the graph does not suit these inputs.
struct Check {
  static constexpr std::string_view kName = "check";
  static constexpr bool kHasEffects = true;

  Dim left;
  Dim right;
  bool is_guard = false;
  Message message;

  Types infer(Graph& /*graph*/, ValueSpan /*inputs*/) const { return {}; }
  Shape parameters() const { return {left, right}; }
  std::string describe() const;
  uint64_t hash() const { return hash_combine(left.hash(), right.hash()); }
  bool operator==(const Check& other) const {
    return left == other.left && right == other.right && is_guard == other.is_guard;
  }
};

}  // namespace azl
