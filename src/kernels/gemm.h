// Float32 matrix products with a fused epilogue. The results have the same bits for any number of
// threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "base/threads.h"
#include "kernels/epilogue.h"
#include "tensor/tensor.h"
#include "tensor/view.h"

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

  // The number of elements in the panels.
  static int64_t size(int64_t depth, int64_t columns);

  // Names the layout, which depends on the instruction set.
  static std::string format();

  PackedMatrix() = default;

  // Panels that begin at element `offset` of a flat tensor, and are filled or yet to be.
  PackedMatrix(Tensor panels, int64_t depth, int64_t columns, int64_t offset = 0);

  // New panels, of which every column must be filled before use.
  PackedMatrix(DType dtype, int64_t depth, int64_t columns);

  // Fills the columns from `first_column` on with `source`, which is depth by any number, has any
  // strides, and need not be aligned. Its pages in `storage`, if given, are released as it is read.
  void fill(int64_t first_column, const TensorView& source, const Storage* storage,
            const Threads& threads);

  DType dtype() const { return panels_.dtype(); }
  const Tensor& panels() const { return panels_; }
  const void* data() const { return data_; }

 private:
  void clear_padding();

  Tensor panels_;
  std::byte* data_ = nullptr;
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
