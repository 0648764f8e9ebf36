// A borrowed, possibly strided window on elements: what kernels read and write.
#pragma once

#include <string>

#include "base/integers.h"
#include "base/text.h"
#include "tensor/dtype.h"

namespace azl {

struct TensorView {
  void* data = nullptr;  // The element at index zero.
  DType dtype = DType::kUndefined;
  int64_t count = 0;
  IntSpan dims;
  IntSpan strides;  // In elements; any may be zero or negative. That of a size-1 axis is arbitrary.

  int rank() const { return static_cast<int>(dims.size()); }

  // A negative axis counts from the end.
  int64_t dim(int axis) const { return dims[axis < 0 ? axis + rank() : axis]; }
  int64_t stride(int axis) const { return strides[axis < 0 ? axis + rank() : axis]; }

  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }

  // Whether the elements lie in row-major order with no gaps.
  bool is_dense() const {
    int64_t expected = 1;
    for (int axis = rank() - 1; axis >= 0; --axis) {
      if (dims[axis] != 1 && strides[axis] != expected) return count == 0;
      expected *= dims[axis];
    }
    return true;
  }
};

inline std::string to_string(const TensorView& view) {
  return std::string(to_string(view.dtype)) + to_string(view.dims);
}

}  // namespace azl
