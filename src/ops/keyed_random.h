// Random numbers that are a function of a key, so that a training step can be repeated anywhere.
#pragma once

#include "ir/graph.h"

namespace azl {

// Float32 values, uniform in [0, 1). The operand is a uint32[2] key. Each value depends only on
// that and on its own position, and has the same bits on every provider.
struct KeyedRandom {
  static constexpr std::string_view kName = "keyed_random";

  Shape shape;
  uint32_t salt;  // Added to both words of the key, to tell the users of one key apart.

  Types infer(Graph& /*graph*/, ValueSpan /*inputs*/) const { return {{DType::kFloat32, shape}}; }
  Values decompose(Graph& graph, ValueSpan inputs) const;
  Shape parameters() const { return shape; }
  uint64_t hash() const { return salt; }
  bool operator==(const KeyedRandom&) const = default;
};

}  // namespace azl
