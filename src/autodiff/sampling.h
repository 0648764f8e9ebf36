// SamplePoints in primitives, which have gradients for both the image and the points.
#pragma once

#include "ops/vision.h"

namespace azl::autodiff {

Value sample_by_gathering(const SamplePoints& op, Value image, Value points);

}  // namespace azl::autodiff
