// Matrix products by cuBLASLt.
#pragma once

#include "gpu/cuda/products.h"
#include "gpu/operation.h"
#include "gpu/stream_driver.h"

namespace azl::gpu::cuda {

// Of every operand that the libraries are given.
constexpr int kOperandAlignment = 16;

// The most that either library may ask for in one launch.
constexpr int64_t kMostWorkspaceBytes = int64_t{64} << 20;

class Cublas {
 public:
  // Throws kUnsupported if the library is missing.
  Cublas(const StreamDriver& driver, bool use_tf32);
  Cublas(const Cublas&) = delete;
  Cublas& operator=(const Cublas&) = delete;
  ~Cublas();

  // The operands are dense. Null if the library has no kernel for them.
  LaunchPointer prepare(const Product& product, const Operands& operands) const;

 private:
  const StreamDriver* driver_;
  bool use_tf32_;
  void* handle_ = nullptr;
};

}  // namespace azl::gpu::cuda
