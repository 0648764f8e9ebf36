// Which input positions make each output position of a resize, on one axis.
#pragma once

#include <vector>

#include "cpu/remap.h"
#include "kernels/resample.h"
#include "ops/resize.h"

namespace azl::cpu {

struct ResizeAxis {
  int64_t inputs = 0;
  int64_t outputs = 0;
  double scale = 0;  // 0 stands for exactly outputs / inputs.
  double start = 0;  // The region, for Transform::kCrop.
  double end = 1;

  bool operator==(const ResizeAxis&) const = default;

  bool is_identity() const {
    return inputs == outputs && (scale == 0 || scale == 1) && start == 0 && end == 1;
  }
};

// Position i has the weights from weights[i * width]. Neither its first nor its last is 0, and it
// has none if it is extrapolated.
struct AxisFilter {
  std::vector<kernels::Taps> taps;
  std::vector<double> weights;
  int64_t width = 0;
};

// Keys's cubic convolution filter, with the coefficient `a`.
template <class T>
T cubic_weight(T distance, T a) {
  if (distance < 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (distance - 1) * (distance - 2) * (distance - 2) : 0;
}

// Neither size may be 0.
AxisMap nearest_map(const ResizeAxis& axis, const Sampling& sampling);
AxisFilter interpolation_filter(const ResizeAxis& axis, const Sampling& sampling);

}  // namespace azl::cpu
