// Reductions over sliding windows. Pooled images are channels-last: [N, spatial..., C].
#pragma once

#include "ops/window.h"

namespace azl {

// Padding takes no part, except in the divisor of kMeanWithPadding. A window that is all padding
// gives the type's lowest value as its maximum, and otherwise 0.
struct Pool {
  static constexpr std::string_view kName = "pool";

  enum class Kind : uint8_t { kMaximum, kSum, kMean, kMeanWithPadding };

  Kind kind;
  Window window;

  Types infer(Graph& graph, ValueSpan inputs) const;
  Shape parameters() const { return window.parameters(); }
  std::string describe() const;
  bool operator==(const Pool&) const = default;
};

// Where each window's first maximum lies, as an int64 offset among the positions of one image. It
// is -1 for a window that is all padding.
struct PoolIndices {
  static constexpr std::string_view kName = "pool_indices";

  Window window;
  bool column_major = false;

  Types infer(Graph& graph, ValueSpan inputs) const;
  Shape parameters() const { return window.parameters(); }
  std::string describe() const { return to_string(window); }
  bool operator==(const PoolIndices&) const = default;
};

// Adds windows [planes, kernel..., windows...] into the planes [planes, sizes...] that they slide
// over. What falls on the padding is dropped.
struct Fold {
  static constexpr std::string_view kName = "fold";

  Window window;
  Shape sizes;

  Types infer(Graph& graph, ValueSpan inputs) const;
  Shape parameters() const;  // Those of the window, then the sizes.
  std::string describe() const { return to_string(window); }
  bool operator==(const Fold&) const = default;
};

}  // namespace azl
