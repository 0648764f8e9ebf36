#include "ops/trees.h"

#include <algorithm>

namespace azl {
namespace {

void check_votes(const Forest& forest) {
  if (forest.targets < 1 || forest.targets > kMostSize) {
    fail("the trees cannot have {} targets", forest.targets);
  }
  for (const Forest::Vote& vote : forest.votes) {
    if (vote.target < 0 || vote.target >= forest.targets) {
      fail("a leaf votes for the target {}, and there are {}", vote.target, forest.targets);
    }
  }
  if (!forest.base_values.empty() && std::ssize(forest.base_values) != forest.targets) {
    fail("there are {} base values for {} targets", forest.base_values.size(), forest.targets);
  }
}

int64_t needed_features(const Forest& forest) {
  int64_t needed = 0;
  for (const Forest::Link link : forest.bottom_up_order()) {
    const int64_t feature = forest.branches[link].feature;
    if (feature < 0 || feature >= kMostSize) fail("a branch tests the feature {}", feature);
    needed = std::max(needed, feature + 1);
  }
  return needed;
}

}  // namespace

// A tree may be as deep as it is large, so the walk keeps its own stack.
std::vector<Forest::Link> Forest::bottom_up_order() const {
  enum class State : uint8_t { kUnseen, kOnPath, kDone };
  std::vector<State> states(branches.size(), State::kUnseen);
  std::vector<Link> order;
  std::vector<Link> path;
  const auto enter = [&](Link link) {
    if (link < 0 || states[link] == State::kDone) return false;
    if (states[link] == State::kOnPath) fail("the branches of a tree form a cycle");
    states[link] = State::kOnPath;
    path.push_back(link);
    return true;
  };
  for (const Link root : roots) {
    enter(root);
    while (!path.empty()) {
      const Link link = path.back();
      if (enter(branches[link].if_true) || enter(branches[link].if_false)) continue;
      states[link] = State::kDone;
      order.push_back(link);
      path.pop_back();
    }
  }
  return order;
}

Types TreeEnsemble::infer(Graph& graph, ValueSpan inputs) const {
  const Value x = inputs[0];
  AZL_ASSERT(x.rank() == 2 && (x.dtype() == DType::kFloat32 || x.dtype() == DType::kFloat64));
  check_votes(*forest);
  const int64_t features = needed_features(*forest);
  graph.require_at_least(x.dim(1), features, "the trees need {} features, but the input is {}",
                         features, x);
  return {{result, {x.dim(0), forest->targets}}};
}

}  // namespace azl
