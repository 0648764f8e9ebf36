// Layer normalisation and RMS normalisation.
#pragma once

#include "ir/graph.h"

namespace azl {

// (x - mean) / sqrt(variance + epsilon) * gain + bias along the last axis, in the compute type of
// x. Operands: x, and optionally a gain and a bias, which are vectors of any float type.
struct Norm {
  static constexpr std::string_view kName = "norm";

  double epsilon;
  bool centre = true;  // Without it the mean is taken as 0, which is RMS normalisation.

  Types infer(Graph& graph, ValueSpan inputs) const;
  Values decompose(Graph& graph, ValueSpan inputs) const;
  std::string describe() const;
  bool operator==(const Norm&) const = default;
};

struct NormStatistics {
  Value mean;  // Null if the norm does not centre.
  Value centred;
  Value inverse_deviation;
};

// In the compute type of `x`. The axes from `axis` on are reduced to size 1.
NormStatistics norm_statistics(const Norm& op, Value x, int axis);

// Over all the axes from `axis` on. `gain` and `bias` may be null, or any shape that broadcasts to
// that of `x`.
Value norm(const Norm& op, Value x, int64_t axis, Value gain = {}, Value bias = {});

}  // namespace azl
