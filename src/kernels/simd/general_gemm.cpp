// Takes the right operand a strip of columns at a time. The strip is copied, kSliceDepth steps at
// once, to a buffer that stays in the first-level cache while tiles of rows go by.
#include "kernels/general_gemm.h"

#include <algorithm>
#include <cstring>

#include "kernels/simd/tile.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {
namespace {

constexpr int64_t kSliceDepth = 128;
constexpr int kRows = 6;
constexpr int kVectors = 2;

template <class T>
struct GeneralTile {
  using Tag = hn::ScalableTag<T>;
  static constexpr int64_t kCount = hn::MaxLanes(Tag());
  static constexpr int64_t kWidth = kVectors * kCount;

  static HWY_INLINE hn::Vec<Tag> multiply_add(T x, const T* right, hn::Vec<Tag> sum) {
    const Tag tag;
    if constexpr (std::is_floating_point_v<T>) {
      return hn::MulAdd(hn::Set(tag, x), hn::Load(tag, right), sum);
    } else if constexpr (sizeof(T) == sizeof(uint32_t)) {
      return hn::Add(hn::Mul(hn::Set(tag, x), hn::Load(tag, right)), sum);
    } else {
      HWY_ALIGN T products[kCount];
      AZL_UNROLL for (int i = 0; i < kCount; ++i) products[i] = x * right[i];
      return hn::Add(hn::Load(tag, products), sum);
    }
  }

  // Adds to kHeight rows of `columns` results.
  template <int kHeight>
  static void accumulate(const T* left, int64_t left_stride, const T* strip, int64_t depth,
                         T* result, int64_t result_stride, int64_t columns) {
    const Tag tag;
    const auto count = [&](int v) { return std::clamp<int64_t>(columns - v * kCount, 0, kCount); };
    hn::Vec<Tag> sums[kHeight][kVectors];
    AZL_UNROLL for (int row = 0; row < kHeight; ++row) {
      AZL_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[row][v] = load_partial(tag, result + row * result_stride + v * kCount, count(v));
      }
    }
    for (int64_t k = 0; k < depth; ++k) {
      AZL_UNROLL for (int row = 0; row < kHeight; ++row) {
        AZL_UNROLL for (int v = 0; v < kVectors; ++v) {
          sums[row][v] = multiply_add(left[row * left_stride + k], strip + k * kWidth + v * kCount,
                                      sums[row][v]);
        }
      }
    }
    AZL_UNROLL for (int row = 0; row < kHeight; ++row) {
      AZL_UNROLL for (int v = 0; v < kVectors; ++v) {
        store_partial(sums[row][v], tag, result + row * result_stride + v * kCount, count(v));
      }
    }
  }

  static void copy_strip(const T* right, int64_t stride, int64_t depth, int64_t columns, T* strip) {
    for (int64_t k = 0; k < depth; ++k) {
      AZL_UNROLL for (int v = 0; v < kVectors; ++v) {
        const int64_t count = std::clamp<int64_t>(columns - v * kCount, 0, kCount);
        hn::Store(load_partial(Tag(), right + k * stride + v * kCount, count), Tag(),
                  strip + k * kWidth + v * kCount);
      }
    }
  }
};

template <class T>
void multiply_dense(const DenseProduct<T>& product) {
  using Tile = GeneralTile<T>;
  const auto [rows, columns, depth, left, right, result] = product;
  std::fill_n(result, rows * columns, T{0});
  HWY_ALIGN T strip[kSliceDepth * Tile::kWidth];
  for (int64_t first = 0; first < depth; first += kSliceDepth) {
    const int64_t slice = std::min(kSliceDepth, depth - first);
    for (int64_t column = 0; column < columns; column += Tile::kWidth) {
      Tile::copy_strip(right + first * columns + column, columns, slice, columns - column, strip);
      for (int64_t row = 0; row < rows;) {
        const bool is_whole = row + kRows <= rows;
        const auto accumulate =
            is_whole ? Tile::template accumulate<kRows> : Tile::template accumulate<1>;
        accumulate(left + row * depth + first, depth, strip, slice, result + row * columns + column,
                   columns, columns - column);
        row += is_whole ? kRows : 1;
      }
    }
  }
}

using DoubleTag = hn::ScalableTag<double>;
constexpr int64_t kDoubles = hn::MaxLanes(DoubleTag());

double dot(const double* a, const double* b, int64_t count) {
  const DoubleTag tag;
  auto even = hn::Zero(tag);
  auto odd = hn::Zero(tag);
  int64_t i = 0;
  for (; i + 2 * kDoubles <= count; i += 2 * kDoubles) {
    even = hn::MulAdd(hn::LoadU(tag, a + i), hn::LoadU(tag, b + i), even);
    odd = hn::MulAdd(hn::LoadU(tag, a + i + kDoubles), hn::LoadU(tag, b + i + kDoubles), odd);
  }
  double sum = hn::GetLane(hn::SumOfLanes(tag, hn::Add(even, odd)));
  for (; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

void multiply_float64(const DenseProduct<double>& product) {
  if (product.columns > 1) return multiply_dense(product);
  for (int64_t row = 0; row < product.rows; ++row) {
    product.result[row] = dot(product.left + row * product.depth, product.right, product.depth);
  }
}

void add_multiple(double factor, const double* source, double* target, int64_t count) {
  const DoubleTag tag;
  int64_t i = 0;
  for (; i + kDoubles <= count; i += kDoubles) {
    const auto term = hn::Mul(hn::Set(tag, factor), hn::LoadU(tag, source + i));
    hn::StoreU(hn::Add(hn::LoadU(tag, target + i), term), tag, target + i);
  }
  for (; i < count; ++i) target[i] += factor * source[i];
}

}  // namespace
}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();

AZL_EXPORT_KERNELS(GeneralGemmKernels, {.float64 = multiply_float64,
                                        .uint32 = multiply_dense<uint32_t>,
                                        .uint64 = multiply_dense<uint64_t>,
                                        .add_multiple = add_multiple})
