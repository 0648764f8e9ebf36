// The elementwise work that a matrix product or a convolution does on its results while they are
// still in registers or in the first-level cache.
#pragma once

#include <cstdint>

namespace azl::kernels {

// Every kind keeps NaN.
struct Activation {
  enum class Kind : uint8_t {
    kNone,
    kClamp,        // min(max(x, alpha), beta); ReLU is the clamp to [0, infinity].
    kLeakyRelu,    // x < 0 ? alpha * x : x
    kHardSigmoid,  // clamp(alpha * x + beta, 0, 1)
    kHardSwish,    // x * clamp(alpha * x + beta, 0, 1)
    kSigmoid,
    kSilu,
    kTanh,
    kGelu,
    kGeluTanh,
  };

  Kind kind = Kind::kNone;
  float alpha = 0;
  float beta = 0;

  bool operator==(const Activation&) const = default;
};

// For a result seen as rows by columns (a convolution's columns are its channels):
//
//   y = activation(x + bias[column] + residual[row, column]) * scale[column] + shift[column]
//
// A null pointer leaves its term out; `scale` and `shift` come together.
struct Epilogue {
  const float* bias = nullptr;
  const float* residual = nullptr;
  int64_t residual_row_stride = 0;
  Activation activation;
  const float* scale = nullptr;
  const float* shift = nullptr;

  // The epilogue of the block that begins at this element. It goes member by member: a copy of the
  // whole goes through memory, where its wide loads wait for the narrow stores before them.
  Epilogue at(int64_t row, int64_t column) const {
    return {bias == nullptr ? nullptr : bias + column,
            residual == nullptr ? nullptr : residual + row * residual_row_stride + column,
            residual_row_stride,
            {activation.kind, activation.alpha, activation.beta},
            scale == nullptr ? nullptr : scale + column,
            shift == nullptr ? nullptr : shift + column};
  }
};

}  // namespace azl::kernels
