// Products that are too thin or too small for tiles and panels to pay.
#include <algorithm>
#include <cstring>

#include "base/integers.h"
#include "base/memory.h"
#include "kernels/gemm_kernels.h"
#include "kernels/simd/columns.h"
#include "kernels/simd/row_steps.h"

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

// Some rows of a narrow product, with its bias padded to kMostNarrowColumns.
struct NarrowRows {
  int64_t count;
  const float* left;
  int64_t left_stride;
  const float* bias;
  float* sums;
};

void multiply_shallow(const Gemm& product, const NarrowRows& rows) {
  constexpr int kAtOnce = 8;
  const int64_t depth = product.depth;
  const int64_t columns = product.columns;
  const Scratch scratch((depth + 1) * kMostNarrowColumns * sizeof(float));
  auto* weights = scratch.as<float>();
  std::fill_n(weights, depth * kMostNarrowColumns, 0);
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t column = 0; column < columns; ++column) {
      weights[k * kMostNarrowColumns + column] = *product.right.at(k, column);
    }
  }
  std::copy_n(rows.bias, kMostNarrowColumns, weights + depth * kMostNarrowColumns);

  const int64_t stride = rows.left_stride;
  int64_t row = 0;
  for (; row + kAtOnce <= rows.count; row += kAtOnce) {
    multiply_narrow_rows<kAtOnce>(rows.left + row * stride, stride, weights, depth,
                                  rows.sums + row * columns, columns);
  }
  for (; row < rows.count; ++row) {
    multiply_narrow_rows<1>(rows.left + row * stride, stride, weights, depth,
                            rows.sums + row * columns, columns);
  }
}

#if HWY_TARGET != HWY_SCALAR

template <class Tag>
HWY_INLINE hn::Vec<NarrowTag> sum_of_quads(Tag /*tag*/, hn::Vec<Tag> values) {
  if constexpr (hn::MaxLanes(Tag()) == kNarrowLanes) {
    return values;
  } else {
    const hn::Half<Tag> half;
    return sum_of_quads(half, hn::Add(hn::LowerHalf(half, values), hn::UpperHalf(half, values)));
  }
}

#endif

// target[i] = the sum of the lanes of partial[i], plus bias[i].
HWY_INLINE void store_sums_of_lanes(Floats (&partial)[kMostNarrowColumns], const float* bias,
                                    float* target) {
#if HWY_TARGET == HWY_SCALAR
  for (int i = 0; i < kMostNarrowColumns; ++i) target[i] = hn::GetLane(partial[i]) + bias[i];
#else
  transpose_quads(partial);
  const Floats quads = hn::Add(hn::Add(partial[0], partial[1]), hn::Add(partial[2], partial[3]));
  const NarrowTag tag;
  hn::StoreU(hn::Add(sum_of_quads(FloatTag(), quads), hn::LoadU(tag, bias)), tag, target);
#endif
}

// `weights` has a vector for each column, for each vector along the depth.
template <int kRows, int kColumns>
HWY_INLINE void dot_narrow_rows(const NarrowRows& rows, int64_t first, const float* weights,
                                int64_t depth) {
  Floats partial[kRows][kMostNarrowColumns];
  AZL_UNROLL for (int row = 0; row < kRows; ++row) {
    AZL_UNROLL for (int i = 0; i < kMostNarrowColumns; ++i) partial[row][i] = splat(0);
  }
  const float* left = rows.left + first * rows.left_stride;
  for_vectors(depth, [&](int64_t k, auto step) HWY_ATTR {
    AZL_UNROLL for (int row = 0; row < kRows; ++row) {
      const Floats x = step.read(left + row * rows.left_stride + k);
      AZL_UNROLL for (int i = 0; i < kColumns; ++i) {
        partial[row][i] = hn::MulAdd(x, load(weights + k * kColumns + i * kLanes), partial[row][i]);
      }
    }
  });
  AZL_UNROLL for (int row = 0; row < kRows; ++row) {
    store_sums_of_lanes(partial[row], rows.bias, rows.sums + (first + row) * kColumns);
  }
}

// Deep rows are read a vector at a time, which repays adding up the lanes at the end.
template <int kColumns>
HWY_NOINLINE void multiply_deep(const Gemm& product, const NarrowRows rows) {
  constexpr int kAtOnce = 2;
  const int64_t depth = product.depth;
  const int64_t padded = round_up(depth, kLanes);
  const Scratch scratch(padded * kColumns * sizeof(float));
  auto* weights = scratch.as<float>();
  for (int64_t k = 0; k < padded; ++k) {
    float* lane = weights + k / kLanes * kLanes * kColumns + k % kLanes;
    for (int i = 0; i < kColumns; ++i) lane[i * kLanes] = k < depth ? *product.right.at(k, i) : 0;
  }
  int64_t row = 0;
  for (; row + kAtOnce <= rows.count; row += kAtOnce) {
    dot_narrow_rows<kAtOnce, kColumns>(rows, row, weights, depth);
  }
  for (; row < rows.count; ++row) dot_narrow_rows<1, kColumns>(rows, row, weights, depth);
}

void multiply_narrow(const Gemm& product, const GemmBlock& block) {
  constexpr int64_t kLeastDotDepth = 24;
  float bias[kMostNarrowColumns] = {-0.0F, -0.0F, -0.0F, -0.0F};
  if (product.epilogue.bias != nullptr) std::copy_n(product.epilogue.bias, product.columns, bias);
  const int64_t count = block.rows * product.columns;
  const Scratch sums((count + kMostNarrowColumns) * sizeof(float));
  const NarrowRows rows{block.rows, product.left.at(block.row, 0), product.left.row_stride, bias,
                        sums.as<float>()};
  if (product.depth < kLeastDotDepth) {
    multiply_shallow(product, rows);
  } else {
    with_count<kMostNarrowColumns>(product.columns, [&](auto columns) HWY_ATTR {
      multiply_deep<decltype(columns)::value>(product, rows);
    });
  }
  finish_block({.activation = product.epilogue.activation}, rows.sums, 0,
               product.result + block.row * product.columns, 0, 1, count);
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
