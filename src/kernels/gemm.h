// Float32 matrix products with a fused epilogue. The results have the same bits for any number of
// threads.
#pragma once

#include <cstdint>

#include "base/threads.h"
#include "kernels/epilogue.h"
#include "tensor/tensor.h"

namespace azl::kernels {

// Strides are in elements, and may be zero or negative.
struct Matrix {
  const float* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;

  const float* at(int64_t row, int64_t column) const {
    return data + row * row_stride + column * column_stride;
  }

  Matrix transposed() const { return {data, column_stride, row_stride}; }
};

// A constant right operand, in the panels that simd/tile.h describes. Copies share the elements.
// Float16 and bfloat16 stay as they are, and are decoded as they are used.
class PackedMatrix {
 public:
  static bool can_hold(DType dtype);

  PackedMatrix() = default;

  // Every column must be filled before use.
  PackedMatrix(DType dtype, int64_t depth, int64_t columns);

  // Holds all of `source`, as `fill` reads it.
  PackedMatrix(const Tensor& source, bool transposed, const Threads& threads);

  // Fills the columns from `first_column` on with `source`, which is depth by n or, if
  // `transposed`, n by depth. It need not be aligned. Its pages are released as they are read.
  void fill(int64_t first_column, const Tensor& source, bool transposed, const Threads& threads);

  DType dtype() const { return panels_.dtype(); }
  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  const void* data() const { return panels_.data(); }

 private:
  Tensor panels_;
  int64_t depth_ = 0;
  int64_t columns_ = 0;
};

// result = epilogue(left * right), for `left` of rows by depth and `right` of depth by columns.
// The result may be the epilogue's residual, but overlaps nothing else.
struct Gemm {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  Matrix left;
  Matrix right;
  const PackedMatrix* packed = nullptr;  // Stands for `right`, where it is set.
  float* result = nullptr;
  int64_t result_stride = 0;
  Epilogue epilogue;
};

// Small products, and those inside a parallel loop, stay on the calling thread.
void gemm(const Gemm& product, const Threads& threads = Threads());

}  // namespace azl::kernels
