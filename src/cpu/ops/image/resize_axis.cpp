#include "cpu/ops/image/resize_axis.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace azl::cpu {
namespace {

using Transform = Sampling::Transform;
using Rounding = Sampling::Rounding;

// std::floor is a call where SSE4.1 cannot be assumed.
int64_t floor_of(double value) {
  const auto truncated = static_cast<int64_t>(value);
  return truncated - (static_cast<double>(truncated) > value ? 1 : 0);
}

double scale_of(const ResizeAxis& axis) {
  if (axis.scale != 0) return axis.scale;
  return static_cast<double>(axis.outputs) / static_cast<double>(axis.inputs);
}

// position / scale. Whole and half results decide which neighbour is nearest, so they must come out
// exactly: a ratio of sizes is applied in one rounding, and a quotient by a float32 scale, such as
// 3 / 0.6, is whole or half if it is so in float32.
double unscaled(double position, const ResizeAxis& axis) {
  if (axis.scale == 0) {
    return position * static_cast<double>(axis.inputs) / static_cast<double>(axis.outputs);
  }
  const double quotient = position / axis.scale;
  if (quotient >= 0x1p16) return quotient;
  const double narrow = static_cast<float>(quotient);
  const bool is_half = static_cast<double>(static_cast<int32_t>(2 * narrow)) == 2 * narrow;
  return is_half ? narrow : quotient;
}

// The input coordinate of an output position, unless it is extrapolated.
std::optional<double> coordinate_of(int64_t output, const ResizeAxis& axis, Transform transform) {
  const auto position = static_cast<double>(output);
  const auto last_input = static_cast<double>(axis.inputs - 1);
  const auto last_output = static_cast<double>(axis.outputs - 1);
  switch (transform) {
    case Transform::kHalfPixel:
      return unscaled(position + 0.5, axis) - 0.5;
    case Transform::kHalfPixelSymmetric:
      return unscaled(position + 0.5, axis) - 0.5 +
             (last_input + 1 - unscaled(last_output + 1, axis)) / 2;
    case Transform::kPytorchHalfPixel:
      return last_output == 0 ? 0 : unscaled(position + 0.5, axis) - 0.5;
    case Transform::kHalfPixelForNearest:
      return unscaled(position + 0.5, axis);
    case Transform::kAlignCorners:
      return last_output == 0 ? 0 : position * last_input / last_output;
    case Transform::kAsymmetric:
      return unscaled(position, axis);
    case Transform::kCrop:
      break;
  }
  const double extent = (axis.end - axis.start) * last_input;
  const double coordinate =
      axis.start * last_input + (last_output == 0 ? extent / 2 : position * extent / last_output);
  // The far end of the region is exact, so that an end of 1 is never outside.
  const bool is_end = last_output != 0 && position == last_output;
  const double exact = is_end ? axis.end * last_input : coordinate;
  if (exact >= 0 && exact <= last_input) return exact;
  return std::nullopt;
}

int64_t rounded(double coordinate, Rounding rounding, double scale) {
  switch (rounding) {
    case Rounding::kHalfDown:
      return -floor_of(0.5 - coordinate);
    case Rounding::kHalfUp:
      return floor_of(coordinate + 0.5);
    case Rounding::kFloor:
      return floor_of(coordinate);
    case Rounding::kCeil:
      return -floor_of(-coordinate);
    case Rounding::kByScale:
      break;
  }
  return scale < 1 ? -floor_of(-coordinate) : floor_of(coordinate);
}

double filter_weight(double distance, const Sampling& sampling) {
  if (sampling.filter == Sampling::Filter::kLinear) return std::max(1 - distance, 0.0);
  return cubic_weight<double>(distance, sampling.cubic_coefficient);
}

// The filter is 1 / `shrink` times as wide as usual, and has `radius` taps on either side. A tap
// beyond the input adds its weight to that of the edge.
kernels::Taps place_filter(double coordinate, int64_t inputs, double shrink, int64_t radius,
                           const Sampling& sampling, double* weights) {
  const auto inside = [&](int64_t tap) { return std::clamp<int64_t>(tap, 0, inputs - 1); };
  const int64_t centre = floor_of(coordinate);
  kernels::Taps taps = {0, 0};
  double total = 0;
  for (int64_t tap = centre - radius + 1; tap <= centre + radius; ++tap) {
    const double distance = std::abs(static_cast<double>(tap) - coordinate) * shrink;
    const double weight = filter_weight(distance, sampling);
    if (weight == 0 || (sampling.exclude_outside && inside(tap) != tap)) continue;
    if (taps.count == 0) taps.first = inside(tap);
    taps.count = inside(tap) - taps.first + 1;
    weights[taps.count - 1] += weight;
    total += weight;
  }
  if (taps.count == 0) {
    weights[0] = 1;
    return {inside(centre), 1};
  }
  for (int64_t k = 0; k < taps.count && total != 0 && total != 1; ++k) weights[k] /= total;
  return taps;
}

}  // namespace

AxisMap nearest_map(const ResizeAxis& axis, const Sampling& sampling) {
  AxisMap map;
  if (axis.is_identity()) return map;
  const double scale = scale_of(axis);
  map.runs.reserve(axis.outputs);
  for (int64_t i = 0; i < axis.outputs; ++i) {
    if (const auto coordinate = coordinate_of(i, axis, sampling.transform)) {
      const int64_t source = rounded(*coordinate, sampling.rounding, scale);
      map.append(std::clamp<int64_t>(source, 0, axis.inputs - 1));
    } else {
      map.append(AxisMap::kFill);
    }
  }
  return map;
}

AxisFilter interpolation_filter(const ResizeAxis& axis, const Sampling& sampling) {
  const double shrink = sampling.antialias ? std::min(scale_of(axis), 1.0) : 1;
  const double reach = sampling.filter == Sampling::Filter::kLinear ? 1 : 2;
  const auto radius = static_cast<int64_t>(std::ceil(reach / shrink));
  AxisFilter filter;
  filter.width = std::min(2 * radius, axis.inputs);
  filter.taps.resize(axis.outputs);
  filter.weights.resize(checked_multiply(axis.outputs, filter.width));
  for (int64_t i = 0; i < axis.outputs; ++i) {
    if (const auto coordinate = coordinate_of(i, axis, sampling.transform)) {
      filter.taps[i] = place_filter(*coordinate, axis.inputs, shrink, radius, sampling,
                                    &filter.weights[i * filter.width]);
    }
  }
  return filter;
}

}  // namespace azl::cpu
