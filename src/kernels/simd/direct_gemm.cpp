// Products that are too thin or too small for tiles and panels to pay.
#include <algorithm>
#include <cstring>

#include "base/integers.h"
#include "base/memory.h"
#include "kernels/gemm_kernels.h"
#include "kernels/simd/tile.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {
namespace {

// sums[i * sums_stride] = dot(one, many + i * stride) for each i below kCount.
template <int kCount>
HWY_INLINE void dots(const float* one, const float* many, int64_t stride, int64_t depth,
                     float* sums, int64_t sums_stride) {
  Floats partial[kCount];
  AZL_UNROLL for (int i = 0; i < kCount; ++i) partial[i] = splat(0);
  int64_t k = 0;
  for (; k + kLanes <= depth; k += kLanes) {
    const Floats x = load(one + k);
    AZL_UNROLL for (int i = 0; i < kCount; ++i) {
      partial[i] = hn::MulAdd(x, load(many + i * stride + k), partial[i]);
    }
  }
  if (k < depth) {
    const Floats x = load_partial(one + k, depth - k);
    AZL_UNROLL for (int i = 0; i < kCount; ++i) {
      partial[i] = hn::MulAdd(x, load_partial(many + i * stride + k, depth - k), partial[i]);
    }
  }
  AZL_UNROLL for (int i = 0; i < kCount; ++i) sums[i * sums_stride] = sum_of_lanes(partial[i]);
}

// The lines of one operand, and how far apart their results are.
struct Lines {
  const float* data;
  int64_t stride;
  int64_t count;
  int64_t sums_stride;
};

void multiply_by_dots(const Gemm& product, const GemmBlock& block) {
  constexpr int kAtOnce = 4;
  Lines few{product.left.at(block.row, 0), product.left.row_stride, block.rows, block.columns};
  Lines many{product.right.at(0, block.column), product.right.column_stride, block.columns, 1};
  if (few.count > many.count) std::swap(few, many);

  const Scratch buffer(block.rows * block.columns * sizeof(float));
  for (int64_t i = 0; i < many.count;) {
    const bool is_group = i + kAtOnce <= many.count;
    for (int64_t j = 0; j < few.count; ++j) {
      float* sums = buffer.as<float>() + i * many.sums_stride + j * few.sums_stride;
      const float* one = few.data + j * few.stride;
      const float* lines = many.data + i * many.stride;
      if (is_group) {
        dots<kAtOnce>(one, lines, many.stride, product.depth, sums, many.sums_stride);
      } else {
        dots<1>(one, lines, many.stride, product.depth, sums, many.sums_stride);
      }
    }
    i += is_group ? kAtOnce : 1;
  }
  finish_block(product.epilogue.at(block.row, block.column), buffer.as<float>(), block.columns,
               product.result + block.row * product.result_stride + block.column,
               product.result_stride, block.rows, block.columns);
}

// With so few columns a short vector holds a row of results, and has twice the pace of a long one.
using NarrowTag = hn::CappedTag<float, kMostNarrowColumns>;
constexpr int kNarrowLanes = hn::MaxLanes(NarrowTag());

// `weights` has rows of kMostNarrowColumns, and then the bias. Each row of results is stored whole,
// over the start of the next.
template <int kRows>
HWY_INLINE void multiply_narrow_rows(const float* left, int64_t left_stride, const float* weights,
                                     int64_t depth, float* target, int64_t columns) {
  const NarrowTag tag;
  for (int64_t lane = 0; lane < columns; lane += kNarrowLanes) {
    hn::Vec<NarrowTag> sums[kRows];
    AZL_UNROLL for (int row = 0; row < kRows; ++row) sums[row] = hn::Zero(tag);
    for (int64_t k = 0; k < depth; ++k) {
      const auto right = hn::LoadU(tag, weights + k * kMostNarrowColumns + lane);
      AZL_UNROLL for (int row = 0; row < kRows; ++row) {
        sums[row] = hn::MulAdd(hn::Set(tag, left[row * left_stride + k]), right, sums[row]);
      }
    }
    const auto bias = hn::LoadU(tag, weights + depth * kMostNarrowColumns + lane);
    AZL_UNROLL for (int row = 0; row < kRows; ++row) {
      hn::StoreU(hn::Add(sums[row], bias), tag, target + row * columns + lane);
    }
  }
}

void multiply_narrow(const Gemm& product, const GemmBlock& block) {
  constexpr int kAtOnce = 8;
  const int64_t depth = product.depth;
  const int64_t columns = product.columns;
  const int64_t count = block.rows * columns;
  const Scratch scratch(((depth + 2) * kMostNarrowColumns + count) * sizeof(float));
  auto* weights = scratch.as<float>();
  float* bias = weights + depth * kMostNarrowColumns;
  float* sums = bias + kMostNarrowColumns;
  std::fill(weights, sums, -0.0F);
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t k = 0; k < depth; ++k) {
      weights[k * kMostNarrowColumns + column] = *product.right.at(k, column);
    }
    if (product.epilogue.bias != nullptr) bias[column] = product.epilogue.bias[column];
  }

  const int64_t stride = product.left.row_stride;
  const float* left = product.left.at(block.row, 0);
  int64_t row = 0;
  for (; row + kAtOnce <= block.rows; row += kAtOnce) {
    multiply_narrow_rows<kAtOnce>(left + row * stride, stride, weights, depth, sums + row * columns,
                                  columns);
  }
  for (; row < block.rows; ++row) {
    multiply_narrow_rows<1>(left + row * stride, stride, weights, depth, sums + row * columns,
                            columns);
  }
  finish_block({.activation = product.epilogue.activation}, sums, 0,
               product.result + block.row * columns, 0, 1, count);
}

void multiply_tiny(const Gemm& product) {
  const int64_t width = round_up(product.columns, kLanes);
  HWY_ALIGN float sums[kMostTinySteps * kLanes];
  for (int64_t column = 0; column < width; column += kLanes) {
    const int64_t count = std::min<int64_t>(product.columns - column, kLanes);
    for (int64_t row = 0; row < product.rows; ++row) {
      Floats sum = splat(0);
      for (int64_t k = 0; k < product.depth; ++k) {
        const Floats weights = load_partial(product.right.at(k, column), count);
        sum = hn::MulAdd(splat(*product.left.at(row, k)), weights, sum);
      }
      store(sum, sums + row * width + column);
    }
  }
  finish_block(product.epilogue, sums, width, product.result, product.result_stride, product.rows,
               product.columns);
}

void multiply_nothing(const Gemm& product) {
  const Scratch zeros(product.columns * sizeof(float));
  std::memset(zeros.as<float>(), 0, product.columns * sizeof(float));
  finish_block(product.epilogue, zeros.as<float>(), 0, product.result, product.result_stride,
               product.rows, product.columns);
}

}  // namespace
}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();

AZL_EXPORT_KERNELS(DirectGemmKernels, {.narrow = multiply_narrow,
                                       .by_dots = multiply_by_dots,
                                       .tiny = multiply_tiny,
                                       .of_nothing = multiply_nothing})
