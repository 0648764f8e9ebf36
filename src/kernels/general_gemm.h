// Matrix products in float64 and in integers, which wrap.
#pragma once

#include <cstdint>

namespace azl::kernels {

// All three are dense, and `result` is rows by columns. A row's bits do not depend on the others.
template <class T>
struct DenseProduct {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  const T* left;
  const T* right;
  T* result;
};

// Each runs on the calling thread. Signed integers go as the unsigned ones of their width.
struct GeneralGemmKernels {
  void (*float64)(const DenseProduct<double>& product);
  void (*uint32)(const DenseProduct<uint32_t>& product);
  void (*uint64)(const DenseProduct<uint64_t>& product);

  // target += factor * source
  void (*add_multiple)(double factor, const double* source, double* target, int64_t count);
};

}  // namespace azl::kernels
