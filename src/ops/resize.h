// Resampling along some axes.
#pragma once

#include "ir/graph.h"

namespace azl {

// The names and meanings are those of ONNX's Resize.
struct Sampling {
  enum class Filter : uint8_t { kNearest, kLinear, kCubic };
  enum class Transform : uint8_t {
    kHalfPixel,
    kHalfPixelSymmetric,
    kPytorchHalfPixel,
    kHalfPixelForNearest,
    kAlignCorners,
    kAsymmetric,
    kCrop,
  };
  // kByScale is the rule of the oldest opsets: up when shrinking, and down otherwise.
  enum class Rounding : uint8_t { kHalfDown, kHalfUp, kFloor, kCeil, kByScale };

  Filter filter = Filter::kNearest;
  Transform transform = Transform::kHalfPixel;
  Rounding rounding = Rounding::kHalfDown;
  bool antialias = false;
  bool exclude_outside = false;
  float cubic_coefficient = -0.75F;
  float extrapolation = 0;  // The result where kCrop samples outside the input.

  bool operator==(const Sampling&) const = default;
};

// The type of what a filter makes of elements: blending turns integers into floats.
DType sampled_type(DType dtype, Sampling::Filter filter);

// Operands: the tensor; optionally float64 scales, one for
// each of `axes`, which default to the ratios of the sizes; for kCrop, float64 starts then ends.
//
// The axes may be any, in any order, so moving the node across a transpose only renumbers them.
struct Resize {
  static constexpr std::string_view kName = "resize";

  Ints axes;
  Shape sizes;
  Sampling sampling;

  Types infer(Graph& graph, ValueSpan inputs) const;

  std::string describe() const;
  bool operator==(const Resize&) const = default;
  Shape parameters() const { return sizes; }
};

}  // namespace azl
