// The steps of support vector machines that other operators express badly. Operands are float32.
// Pairs of classes are in the order (0,1), (0,2), ..., (1,2), ...
#pragma once

#include "ir/graph.h"

namespace azl {

// [N, F] rows and [F, V] points to [N, V]. It subtracts before it squares: expanding the square
// into a matrix product would cancel where the features are far from zero.
struct SquaredDistances {
  static constexpr std::string_view kName = "squared_distances";

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const SquaredDistances&) const = default;
};

// One-against-one classification, as in LIBSVM. Operands: [N, V] kernel values, [classes - 1, V]
// coefficients, and an offset for each pair. Outputs: the [N, pairs] decision values, and for each
// row the int64 class that wins the most pairs.
struct PairwiseDecisions {
  static constexpr std::string_view kName = "pairwise_decisions";

  Ints vectors_per_class;

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const PairwiseDecisions&) const = default;
};

// The [N, pairs] probabilities that the first class of a pair beats the second, to [N, classes]
// probabilities, by the second method of Wu, Lin and Weng (2004).
struct CoupleProbabilities {
  static constexpr std::string_view kName = "couple_probabilities";

  int64_t classes;

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const CoupleProbabilities&) const = default;
};

constexpr int64_t pair_count(int64_t classes) {
  return classes * (classes - 1) / 2;
}

}  // namespace azl
