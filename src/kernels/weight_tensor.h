// The flat tensors that kernels pack their weights into.
#pragma once

#include <cstdint>
#include <utility>

#include "base/weight_memory.h"
#include "tensor/tensor.h"

namespace azl::kernels {

// Uninitialised elements.
inline Tensor weight_tensor(DType dtype, int64_t count) {
  WeightMemory memory = allocate_weights(byte_size(dtype, count));
  return {dtype, {count}, memory.data, std::move(memory.storage)};
}

}  // namespace azl::kernels
