// Rounding weights to integer codes. The weights are finite floats of any type, perhaps misaligned.
#pragma once

#include <optional>
#include <span>

#include "base/threads.h"
#include "tensor/tensor.h"

namespace azl::tools {

// A weight is its code times its scale.
struct Codes {
  Tensor codes;
  Tensor scales;  // float32
};

// Infinite if an element is not finite.
float largest_magnitude(const Tensor& weights);

// Int8 codes in [-most, most], with a scale for each index along `axis`, or a single one of rank 0.
// No scale is below its entry in `least_scales`, if that has one for each index.
Codes byte_codes(const Tensor& weights, std::optional<int> axis, int most,
                 std::span<const float> least_scales = {});

// Of a matrix of bytes.
Tensor transposed_bytes(const Tensor& matrix);

// In MatMulNBits' layout, for a matrix whose columns lie along `column_axis`: uint8 [columns,
// blocks, block_size / 2] that holds each code plus 8, and scales [columns, blocks].
Codes four_bit_codes(const Tensor& matrix, int column_axis, int64_t block_size,
                     const Threads& threads);

}  // namespace azl::tools
