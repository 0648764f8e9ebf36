// Ensembles of decision trees.
#pragma once

#include <memory>
#include <vector>

#include "ir/graph.h"

namespace azl {

// The trees of an ensemble. They may share branches and leaves.
struct Forest {
  // The index of a branch, or the complement (~) of the index of a leaf.
  using Link = int32_t;

  // In the order of the modes of ONNX's TreeEnsemble.
  enum class Test : uint8_t { kAtMost, kBelow, kAtLeast, kAbove, kEqual, kUnequal, kMember };
  enum class Aggregate : uint8_t { kAverage, kSum, kMinimum, kMaximum };

  struct Branch {
    int64_t feature;
    double threshold;
    Link if_true;
    Link if_false;
    int32_t set;  // For kMember: an index into `sets`.
    Test test;
    bool nan_is_true;
  };

  struct Vote {
    int64_t target;
    double weight;
  };

  std::vector<Link> roots;
  std::vector<Branch> branches;
  std::vector<std::vector<double>> sets;

  // The votes of leaf i are those from vote_starts[i] up to vote_starts[i + 1].
  std::vector<Vote> votes;
  Ints vote_starts = {0};

  int64_t targets = 0;
  Aggregate aggregate = Aggregate::kSum;  // A target with no votes gets 0.
  std::vector<double> base_values;        // Added last: one for each target, or none.

  // The branches that the roots reach, each after those it leads to. Throws on a cycle.
  std::vector<Link> bottom_up_order() const;
};

// Rows of float32 or float64 features to rows of scores of type `result`. Features are compared
// with thresholds exactly, and votes are aggregated in float64 in the order of the trees.
struct TreeEnsemble {
  static constexpr std::string_view kName = "tree_ensemble";

  std::shared_ptr<const Forest> forest;
  DType result;

  Types infer(Graph& graph, ValueSpan inputs) const;
  std::string describe() const { return formatted("{} trees", forest->roots.size()); }
  bool operator==(const TreeEnsemble&) const = default;
};

}  // namespace azl
