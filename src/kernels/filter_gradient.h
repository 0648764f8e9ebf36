// The gradient of a float32 convolution's weights. It has the same bits for any number of threads.
#pragma once

#include "kernels/convolution.h"

namespace azl::kernels {

struct FilterGradient {
  FilterShape shape;
  const float* image = nullptr;
  ImageLayout from;
  const float* gradient = nullptr;  // Of the convolution's output, and dense.
  ImageLayout to;
  std::array<int64_t, kConvAxes> padding = {};  // Before each axis.
  float* result = nullptr;                      // [groups * outputs, inputs, taps...]
};

void filter_gradient(const FilterGradient& problem, const Threads& threads);

// ---- The single-threaded pieces, for each instruction set ----

// Part of a matrix that has a row for each output and a column for each tap and input, summed over
// some of the output pixels.
struct FilterBlock {
  int64_t group = 0;
  int64_t row = 0;
  int64_t rows = 0;
  int64_t column = 0;
  int64_t columns = 0;
  int64_t first_pixel = 0;
  int64_t end_pixel = 0;

  // Where the block's sums go. There is room for whole tiles and whole vectors.
  float* sums = nullptr;
  int64_t sums_stride = 0;
};

struct FilterGradientKernels {
  int lanes;
  int tile_rows;

  void (*sum_block)(const FilterGradient& problem, const FilterBlock& block);

  // For groups of one input and one output, and adjacent channels. Sums over the output's rows of
  // pixels from `begin` to `end`, into [taps, channels].
  void (*sum_depthwise)(const FilterGradient& problem, int64_t begin, int64_t end, float* sums);

  // Adds up `parts` arrays of `size` that lie `stride` apart.
  void (*add_parts)(const float* first, int64_t parts, int64_t stride, int64_t size, float* total);
};

}  // namespace azl::kernels
