// Reading images at positions that depend on data, and choosing among boxes. Images are
// channels-last: [N, spatial..., C].
#pragma once

#include "ir/graph.h"
#include "ops/resize.h"

namespace azl {

// Operands: an image, of floats unless the filter is kNearest, and float32 or float64 points
// [N, P, spatial axes]. Gives [N, P, C].
struct SamplePoints {
  static constexpr std::string_view kName = "sample_points";

  // kPixels lists the axes in order. The others list the last first, and put -1 and 1 at the
  // centres or at the outer edges of the first and last pixels.
  enum class Frame : uint8_t { kPixels, kCentres, kEdges };

  // What lies outside the image. Reflection is about -1 and 1.
  enum class Outside : uint8_t { kZero, kBorder, kReflect };

  Sampling::Filter filter;
  Frame frame;
  Outside outside;

  Types infer(Graph& graph, ValueSpan inputs) const;
  size_t moved_operands(size_t /*count*/) const { return 1; }
  bool operator==(const SamplePoints&) const = default;
};

// Operands: a 2-D image; boxes [R, 4] of the same type, as left, top, right and bottom; the int64
// number of each box's image, which must exist. Gives [R, height, width, C].
struct PoolRegions {
  static constexpr std::string_view kName = "pool_regions";

  // The first two are ONNX's RoiAlign, and the third its MaxRoiPool.
  enum class Kind : uint8_t { kMeanOfSamples, kMaximumOfSamples, kMaximumOfPixels };

  // No bin has more samples along one axis.
  static constexpr int64_t kMostSamples = 1 << 16;

  Kind kind;
  int64_t height;
  int64_t width;
  float scale;
  int64_t samples = 0;  // Along each axis of a bin; 0 takes about one for each pixel.
  bool half_pixel = false;

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const PoolRegions&) const = default;
};

// ONNX's NonMaxSuppression. Operands: float32 boxes [N, B, 4] and scores [N, classes, B], then the
// scalars: the int64 limit for each class, the overlap threshold, and optionally that of the
// scores.
struct SuppressBoxes {
  static constexpr std::string_view kName = "suppress_boxes";

  bool centred;  // Whether a box is its centre and size, or two opposite corners.

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const SuppressBoxes&) const = default;
};

}  // namespace azl
