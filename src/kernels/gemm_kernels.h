// The single-threaded pieces of a matrix product, for each instruction set. Others use gemm.h.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/gemm.h"

namespace azl::kernels {

// Part of a result.
struct GemmBlock {
  int64_t row = 0;
  int64_t column = 0;
  int64_t rows = 0;
  int64_t columns = 0;
};

struct GemmKernels {
  int lanes;
  int tile_rows;
  int panel_width;
  int block_depth;  // A block of the right operand is at most this deep.

  // The left operand's rows are contiguous, the depth is not 0, and the block begins on a panel.
  void (*multiply)(const Gemm& product, const GemmBlock& block);
};

// A tiny product takes at most this many multiply-adds of a vector.
constexpr int64_t kMostTinySteps = 128;

constexpr int64_t kMostNarrowColumns = 4;

// These read a right operand that is not packed.
struct DirectGemmKernels {
  // For at most kMostNarrowColumns, a dense result, and an epilogue with no residual or scale.
  void (*narrow)(const Gemm& product, const GemmBlock& block);

  // Each result as one dot product, for operands that are both contiguous along the depth.
  void (*by_dots)(const Gemm& product, const GemmBlock& block);

  // The right operand's rows are contiguous, and the depth is not 0.
  void (*tiny)(const Gemm& product);

  // The epilogue of sums that are all zero, whatever the operands.
  void (*of_nothing)(const Gemm& product);
};

// target[row * target_stride + column] = source[row * row_stride + column * column_stride], for
// elements of two or four bytes. The source need not be aligned.
struct MatrixCopy {
  int64_t element_size = sizeof(float);
  int64_t rows = 0;
  int64_t columns = 0;
  const void* source = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
  void* target = nullptr;
  int64_t target_stride = 0;
};

struct MatrixCopyKernels {
  void (*copy)(const MatrixCopy& copy);
};

}  // namespace azl::kernels
