#include "cpu/ops/ml/flat_forest.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <unordered_map>

namespace azl::cpu {
namespace {

template <class Float>
class Flattener {
 public:
  using Flat = FlatForest<Float>;
  using Key = typename Flat::Key;

  Flattener(const Forest& forest, Flat& flat)
      : forest_(forest), flat_(flat), subtrees_(forest.branches.size()) {}

  // Bottom up, which also keeps each subtree together in memory.
  void run() {
    const size_t usual_size = 2 * forest_.branches.size() + forest_.roots.size();
    flat_.nodes.reserve(usual_size);
    flat_.weights.reserve(usual_size);
    flat_.leaves.reserve(usual_size);
    for (const Forest::Link link : forest_.bottom_up_order()) {
      subtrees_[link] = flatten(forest_.branches[link]);
    }
    uint32_t end = 0;
    for (const Forest::Link link : forest_.roots) {
      const Subtree tree = subtree(link);
      if (tree.depth > 0) end = std::max(end, tree.top.children + 2);
      const int64_t target = tree.target == kNoVotes ? 0 : tree.target;
      flat_.trees.push_back(
          {place(tree), tree.depth, end, is_summed() ? target : Flat::kSeveralTargets});
    }
    if (flat_.columns.empty()) flat_.columns.push_back({0, 0});
  }

 private:
  static constexpr int64_t kNoVotes = -2;

  // Its top node is not yet in the forest. Each parent places a copy, so sharing costs nothing.
  struct Subtree {
    typename Flat::Node top;
    uint32_t depth;
    uint32_t leaf;  // Where the depth is 0.
    int64_t target;
  };

  static int64_t common_target(int64_t a, int64_t b) {
    if (a == kNoVotes || b == kNoVotes) return std::max(a, b);
    return a == b ? a : Flat::kSeveralTargets;
  }

  // The highest key of a value that is at most, or below, a number that a Float may not hold.
  static Key last_at_most(double number) {
    const auto nearest = static_cast<Float>(number);
    return Flat::key_of(nearest) - (nearest > number ? 1 : 0);
  }

  static Key last_below(double number) {
    const auto nearest = static_cast<Float>(number);
    return Flat::key_of(nearest) - (nearest >= number ? 1 : 0);
  }

  bool is_summed() const {
    return forest_.aggregate == Forest::Aggregate::kSum ||
           forest_.aggregate == Forest::Aggregate::kAverage;
  }

  std::span<const Forest::Vote> votes(uint32_t leaf) const {
    const Forest::Vote* all = forest_.votes.data();
    return {all + forest_.vote_starts[leaf], all + forest_.vote_starts[leaf + 1]};
  }

  Subtree subtree(Forest::Link link) const {
    if (link >= 0) return subtrees_[link];
    Subtree leaf{.leaf = static_cast<uint32_t>(~link), .target = kNoVotes};
    for (const Forest::Vote& vote : votes(leaf.leaf)) {
      leaf.target = common_target(leaf.target, vote.target);
    }
    return leaf;
  }

  uint32_t place(const Subtree& tree) {
    if (flat_.nodes.size() >= INT32_MAX) fail(ErrorCode::kUnsupported, "the trees are too large");
    const auto index = static_cast<uint32_t>(flat_.nodes.size());
    double weight = 0;
    if (tree.depth == 0) {
      for (const Forest::Vote& vote : votes(tree.leaf)) weight += vote.weight;
    }
    flat_.nodes.push_back(tree.depth > 0 ? tree.top
                                         : typename Flat::Node{Flat::kHighestKey, 0, index});
    flat_.weights.push_back(weight);
    flat_.leaves.push_back(tree.leaf);
    return index;
  }

  uint32_t key_offset(int64_t feature, bool nan_is_highest) {
    const auto [entry, is_new] =
        column_of_.try_emplace(2 * feature + (nan_is_highest ? 1 : 0), flat_.columns.size());
    if (is_new) flat_.columns.push_back({feature, nan_is_highest ? Flat::kHighestKey : 0});
    return entry->second * kWalks;
  }

  void add_member(double number) {
    if (std::isnan(number)) return;
    bounds_.push_back(last_below(number));
    bounds_.push_back(last_at_most(number));
  }

  // Fills `bounds_`, the sorted keys after which the test's outcome flips, and returns the outcome
  // for the lowest keys.
  bool find_bounds(const Forest::Branch& branch) {
    using enum Forest::Test;
    bounds_.clear();
    if (branch.test == kMember) {
      std::vector<double> members = forest_.sets[branch.set];
      std::sort(members.begin(), members.end());
      members.erase(std::unique(members.begin(), members.end()), members.end());
      for (const double member : members) add_member(member);
      return false;
    }
    if (branch.test == kEqual || branch.test == kUnequal) {
      add_member(branch.threshold);
      return branch.test == kUnequal;
    }
    if (std::isnan(branch.threshold)) return false;
    const bool flips_after_threshold = branch.test == kAtMost || branch.test == kAbove;
    bounds_.push_back((flips_after_threshold ? last_at_most : last_below)(branch.threshold));
    return branch.test == kAtMost || branch.test == kBelow;
  }

  // A binary search among the ranges from `first` to `last`, which the bounds separate and which
  // lead to `even` and `odd` in turn.
  Subtree search(size_t first, size_t last, uint32_t offset, const Subtree& even,
                 const Subtree& odd) {
    if (first == last) return first % 2 == 0 ? even : odd;
    const size_t middle = (first + last) / 2;
    const Subtree low = search(first, middle, offset, even, odd);
    const Subtree high = search(middle + 1, last, offset, even, odd);
    const uint32_t children = place(low);
    place(high);
    return {.top = {bounds_[middle], offset, children},
            .depth = std::max(low.depth, high.depth) + 1,
            .target = common_target(low.target, high.target)};
  }

  Subtree flatten(const Forest::Branch& branch) {
    const bool lowest_outcome = find_bounds(branch);
    const bool nan_outcome = branch.nan_is_true || branch.test == Forest::Test::kUnequal;
    const bool nan_is_highest = nan_outcome != lowest_outcome;
    if (nan_is_highest && bounds_.size() % 2 == 0) bounds_.push_back(Flat::kHighestKey - 1);
    return search(0, bounds_.size(), key_offset(branch.feature, nan_is_highest),
                  subtree(lowest_outcome ? branch.if_true : branch.if_false),
                  subtree(lowest_outcome ? branch.if_false : branch.if_true));
  }

  const Forest& forest_;
  Flat& flat_;
  std::vector<Subtree> subtrees_;  // By branch.
  std::unordered_map<int64_t, uint32_t> column_of_;
  std::vector<Key> bounds_;
};

}  // namespace

template <class Float>
FlatForest<Float>::FlatForest(const Forest& forest) {
  Flattener<Float>(forest, *this).run();
}

template struct FlatForest<float>;
template struct FlatForest<double>;

}  // namespace azl::cpu
