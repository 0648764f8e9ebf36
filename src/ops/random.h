// Random numbers.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace azl {

// Float32 or float64 values, uniform in [0, 1). Each time it runs it gives new ones.
// With a seed, the sequence of results is the same for every load of the model.
struct Random {
  static constexpr std::string_view kName = "random";
  static constexpr bool kNeverFolds = true;

  Type type;
  std::optional<uint64_t> seed;

  Types infer(Graph& /*graph*/, ValueSpan /*inputs*/) const { return {type}; }
  Shape parameters() const { return type.shape; }
  bool operator==(const Random&) const = default;
};

// Operands: float64 log-probabilities [batch, classes], not normalised, and float64 values
// [batch, samples] in [0, 1). Gives the int64 class in whose share of [0, 1) each value falls.
struct PickClass {
  static constexpr std::string_view kName = "pick_class";

  Types infer(Graph& /*graph*/, ValueSpan inputs) const {
    return {{DType::kInt64, inputs[1].shape()}};
  }
  bool operator==(const PickClass&) const = default;
};

}  // namespace azl
