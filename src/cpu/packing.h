// Packs the constant right operands of matrix products, once for each model.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/gemm.h"
#include "runtime/kernel.h"

namespace azl::cpu {

// `count` operands from `first` on, which are matrices of one type and depth, side by side.
kernels::PackedMatrix pack_side_by_side(KernelSetup& setup, size_t first, size_t count);

// Each matrix of an operand that is [count, depth, columns].
std::vector<kernels::PackedMatrix> pack_each(KernelSetup& setup, size_t operand);

// Matrix `index` of a view that is [count, rows, columns].
TensorView matrix_at(const TensorView& matrices, int64_t index);

// The last two axes of a float32 view.
inline kernels::Matrix matrix_of(const TensorView& view) {
  return {view.as<const float>(), view.stride(-2), view.stride(-1)};
}

}  // namespace azl::cpu
