// What a training step does beside its graph: optimiser updates, sums over gradients, and random
// numbers that depend only on a key.
#pragma once

#include <cstdint>

namespace azl::kernels {

// The arrays of an update have a multiple of this many elements, so no loop has a tail.
constexpr int64_t kUpdateGranule = 16;

// A moment that the optimiser does not keep is null. All but the gradients are updated in place.
struct UpdateArrays {
  void* values;
  const void* gradients;
  void* first_moments;
  void* second_moments;
  int64_t count;
};

// g = gradient * gradient_scale + value * weight_decay
// first = first * momentum + g
// value -= rate * (nesterov ? g + first * momentum : first)
struct SgdUpdate {
  double gradient_scale;
  double rate;
  double momentum;
  double weight_decay;
  bool nesterov;
};

// g = gradient * gradient_scale
// first = first * beta1 + g * (1 - beta1)
// second = second * beta2 + g * g * (1 - beta2)
// value = value * kept - rate * first / (sqrt(second) + epsilon)
struct AdamUpdate {
  double gradient_scale;
  double rate;
  double beta1;
  double beta2;
  double epsilon;
  double kept;
};

// For one element type. Moments too small to be normal numbers become 0: those of rarely used
// embeddings decay that far, and arithmetic on them is slow.
struct UpdateKernels {
  void (*sgd)(const UpdateArrays& arrays, const SgdUpdate& update);
  void (*adam)(const UpdateArrays& arrays, const AdamUpdate& update);
  double (*sum_of_squares)(const void* values, int64_t count);
  void (*add_into)(void* sums, const void* values, int64_t count);
  void (*scale)(void* values, double factor, int64_t count);
};

// Wellons's "lowbias32" hash: shift and xor by the first, multiply by the first, and so on.
constexpr int kMixShifts[] = {16, 15, 16};
constexpr uint32_t kMixFactors[] = {0x7FEB352D, 0x846CA68B};

// The bits of a hash that a float32 in [0, 1) is made of.
constexpr int kUniformBits = 24;

struct TrainingKernels {
  UpdateKernels float32;
  UpdateKernels float64;

  // Element i is made of the top bits of mix(mix(i + first) ^ key).
  void (*uniform)(float* values, int64_t count, uint32_t first, uint32_t key);
};

}  // namespace azl::kernels
