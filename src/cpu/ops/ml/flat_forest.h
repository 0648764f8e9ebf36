// A forest laid out so that walking it takes no branches.
//
// Each feature becomes an unsigned key that sorts as its value does, and every test becomes one or
// more nodes that ask `key > threshold`. A node's two children are neighbours, so a step is
// `children + (key > threshold)`. NaN gets the lowest key or the highest, whichever sends it the
// right way; a feature that needs both has two columns of keys. A leaf leads to itself, so a walk
// may take more steps than it needs.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <vector>

#include "ops/trees.h"

namespace azl::cpu {

// How many walks are interleaved, and how many rows' keys lie together in a column.
constexpr int kWalks = 8;

// `Float` is the type of the features.
template <class Float>
struct FlatForest {
  using Key = std::conditional_t<sizeof(Float) == 4, uint32_t, uint64_t>;
  static constexpr Key kHighestKey = std::numeric_limits<Key>::max();
  static constexpr int64_t kSeveralTargets = -1;

  struct Node {
    Key threshold;
    uint32_t key_offset;  // The column times kWalks.
    uint32_t children;
  };

  struct Column {
    int64_t feature;
    Key nan_key;
  };

  struct Tree {
    uint32_t root;
    uint32_t depth;
    uint32_t end;    // Its other nodes lie before this one, after those of the tree before it.
    int64_t target;  // The one that all its votes are summed into, or kSeveralTargets.
  };

  explicit FlatForest(const Forest& forest);

  // For any value but NaN. Both zeros have one key, and no value has the lowest or the highest.
  static Key key_of(Float value) {
    constexpr int kSignShift = 8 * sizeof(Key) - 1;
    const auto bits = std::bit_cast<Key>(value + 0);
    return bits ^ ((Key{0} - (bits >> kSignShift)) | (Key{1} << kSignShift));
  }

  std::vector<Node> nodes;
  std::vector<Column> columns;  // At least one.
  std::vector<Tree> trees;

  // By node, for those that are leaves: the sum of the votes' weights, and the leaf's index.
  std::vector<double> weights;
  std::vector<uint32_t> leaves;
};

}  // namespace azl::cpu
