// The kernel behind matrix products and convolutions, which differ in how they fetch their
// operands.
#pragma once

#include "gpu/generator/writer.h"

namespace azl::gpu {

// One operand of a batch of products: lines (rows of the left, columns of the right) along a depth.
// A thread fetches four elements that are neighbours along the depth, or else across the lines.
struct Factor {
  bool is_along_depth = true;
  int width = 1;  // How many of the four one fetch gets: 1 or 4.

  // Declares what depends only on `batch` and the thread's first line.
  std::function<void(const Text& line)> prepare;

  // Declares the array `name` of up to `width` elements for the depth `k`, `shift` lines further
  // on. It may do so in an open block, outside which the elements are zero.
  std::function<void(const Text& name, int width)> fetch;
};

// A factor that lies in memory as it is. Each of the three parts may have any number of axes.
struct Matrices {
  Array batch;
  Array lines;
  Array depth;
};

Factor factor_of(Writer& w, const Matrices& matrices);

struct TiledProduct {
  Dim batch;
  Dim rows;
  Dim columns;
  Dim depth;
  Factor left;
  Factor right;

  // The results of a batch lie side by side, as a convolution's groups do, or else one under
  // another.
  bool is_side_by_side = false;
};

// It stores through write_epilogue.
void write_tiled_product(Writer& w, const TiledProduct& product);

}  // namespace azl::gpu
