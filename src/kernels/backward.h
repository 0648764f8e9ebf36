// Batch normalisation, and the gradients of activations, norms, softmax and pools, on float32. Each
// routine runs on the calling thread, and its result may take the place of the incoming gradient.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/epilogue.h"

namespace azl::kernels {

// y = activation(z), where z = (x - mean) * factor + bias. `x` is dense, rows by channels, and the
// others have an element for each channel.
struct ChannelRows {
  const float* x = nullptr;
  int64_t rows = 0;
  int64_t channels = 0;
  const float* mean = nullptr;
  const float* factor = nullptr;
  const float* bias = nullptr;
  Activation activation;
};

// The gradient of x in y = (x - mean) / sqrt(variance + epsilon) * gain + bias, on rows of `size`.
struct NormGradientRows {
  const float* x = nullptr;
  const float* gain = nullptr;  // May be null.
  const float* gradient = nullptr;
  float* of_x = nullptr;
  float* of_gain = nullptr;  // These two are added to, unless both are null.
  float* of_bias = nullptr;
  int64_t rows = 0;
  int64_t size = 0;
  float epsilon = 0;
  bool centre = true;
};

struct BackwardKernels {
  // For each channel, the mean and the sum of the squared differences from it. There is a row.
  void (*moments)(const float* x, int64_t rows, int64_t channels, float* means, float* squares);

  void (*normalize_channels)(const ChannelRows& rows, float* y);

  // With dz the gradient of z, adds the sums over the rows of dz and of dz * (x - mean).
  void (*sum_channel_gradients)(const ChannelRows& rows, const float* gradient, float* sums,
                                float* products);

  // of_x = (dz - offset - (x - mean) * slope) * factor
  void (*finish_channel_gradients)(const ChannelRows& rows, const float* gradient,
                                   const float* offset, const float* slope, float* of_x);

  // At a corner the slope is that of the flatter side.
  void (*activation_gradient)(const Activation& activation, const float* x, const float* gradient,
                              float* of_x, int64_t count);

  void (*norm_gradient)(const NormGradientRows& rows);

  // Turns the gradient of one row of softmax's results into `scale` times that of its operands.
  void (*softmax_gradient)(const float* weights, float* gradient, int64_t size, float scale);

  // For one window, whose pixels lie at `offsets` in both `x` and `of_x`: adds each channel's
  // gradient where its first maximum, or first NaN, is.
  void (*add_at_maxima)(const float* x, std::span<const int64_t> offsets, const float* gradient,
                        int64_t channels, float* of_x);
};

}  // namespace azl::kernels
