// The rows of the scalar table as loops over arrays of one compute type. Truth values are int32
// zeros and ones.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/scalar_function.h"
#include "tensor/dtype.h"

namespace azl::kernels {

// The most lanes in any vector.
constexpr int64_t kUniformCopies = 16;

// Element i is at index `i & mask`. So one loop serves both arrays and scalars: a uniform operand
// has a mask of 0, and holds kUniformCopies of its value.
struct ArrayOperand {
  static constexpr int64_t kVarying = -1;
  static constexpr int64_t kUniform = 0;

  const void* data;
  int64_t mask;

  template <class T>
  const T* at(int64_t index) const {
    return static_cast<const T*>(data) + (index & mask);
  }
};

// The result may be the very array of an operand that is as wide.
struct ArrayCall {
  std::array<ArrayOperand, 3> operands;
  void* result;
  int64_t count;
  double alpha;
  double beta;
};

using ArrayFunction = void (*)(const ArrayCall& call);

struct ArrayKernel {
  ArrayFunction function = nullptr;
  int cost = 1;  // Of one element, roughly, in vector additions.
};

// `dtype` is a compute type, or for kSelect any type of 4, 8 or 16 bytes. The function is null
// where the row is not defined for the type.
ArrayKernel find_array_kernel(ScalarFunction function, DType dtype);

// `base` is a compute type, and `exponent` is float64, int64 or uint64.
ArrayKernel find_power_kernel(DType base, DType exponent);

// A block of elements to be made dense. Strides are in elements.
struct StridedRows {
  int64_t rows;
  int64_t row_stride;
  int64_t columns;
  int64_t column_stride;
};

struct ElementwiseKernels {
  // The function is null where there is only a plain loop.
  ArrayKernel (*find)(ScalarFunction function, DType dtype);

  // The rows that are the same on bytes as on int32 wrapped to bytes. Null for the others.
  ArrayKernel (*find_for_bytes)(ScalarFunction function);

  // a * b + c in float32, rounded twice like the two rows that it stands for.
  ArrayFunction multiply_add;

  // For elements of four bytes. It may write up to 64 bytes past the end of `target`.
  void (*gather_rows)(const void* source, const StridedRows& block, void* target);
};

}  // namespace azl::kernels
