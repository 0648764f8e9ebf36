// Exact, scalar conversion between element types: the definition of what a cast means.
#pragma once

#include <vector>

#include "tensor/tensor.h"

namespace azl {

struct ConvertOptions {
  // Float8 targets only: whether a value out of range becomes the largest finite one.
  bool saturate = true;

  // float8_e8m0 targets only. Every other float type rounds to nearest, ties to even.
  enum class Rounding : uint8_t { kUp, kDown, kNearest };
  Rounding rounding = Rounding::kUp;

  bool operator==(const ConvertOptions&) const = default;
};

// Converts `count` elements between any two numeric or boolean types, rounding once. Integers wrap
// and never pass through floats. Floats truncate to integers; NaN gives 0. Neither pointer need be
// aligned. A packed side must begin on a byte.
void convert(DType from, const void* source, DType to, void* target, int64_t count,
             ConvertOptions options = {});

// `tensor` itself where it already has the type and is aligned.
Tensor convert(const Tensor& tensor, DType to, ConvertOptions options = {});

template <class T>
std::vector<T> to_vector(const Tensor& tensor) {
  std::vector<T> values(tensor.count());
  convert(tensor.dtype(), tensor.data(), kDTypeOf<T>, values.data(), tensor.count());
  return values;
}

}  // namespace azl
