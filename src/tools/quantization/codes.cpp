#include "tools/quantization/codes.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "tensor/convert.h"

namespace azl::tools {
namespace {

// Below this a scale's reciprocal, or its product with another, would leave the range of float32.
constexpr float kLeastScale = 1e-14F;

// To nearest, ties to even: adding 1.5 * 2^23 leaves no bits for a fraction.
float rounded(float x, float lowest, float highest) {
  constexpr float kShift = 0x1.8p23F;
  return std::min(std::max(x, lowest), highest) + kShift - kShift;
}

// Calls `visit(position, channel)` for each element, in order.
template <class Visit>
void for_each_element(const Tensor& tensor, std::optional<int> axis, const Visit& visit) {
  const int64_t channels = axis ? tensor.dims()[*axis] : 1;
  const int64_t run = product(IntSpan(tensor.dims()).subspan(axis ? *axis + 1 : 0));
  for (int64_t position = 0; position < tensor.count();) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int64_t i = 0; i < run; ++i) visit(position++, channel);
    }
  }
}

// The largest weight gets the code -8, whatever its sign, so that all sixteen codes can be used.
// The scale that is returned is the best for the chosen codes, by least squares.
float code_block(std::span<const float> weights, uint8_t* pairs) {
  float extreme = 0;
  for (const float weight : weights)
    extreme = std::abs(weight) > std::abs(extreme) ? weight : extreme;
  const float factor = std::abs(extreme) > kLeastScale ? -8 / extreme : 0;
  double products = 0;
  double squares = 0;
  for (size_t i = 0; i < weights.size(); i += 2) {
    const float low = rounded(weights[i] * factor, -8, 7);
    const float high = rounded(weights[i + 1] * factor, -8, 7);
    pairs[i / 2] = static_cast<uint8_t>((low + 8) + 16 * (high + 8));
    products += double{low} * weights[i] + double{high} * weights[i + 1];
    squares += low * low + high * high;
  }
  return squares > 0 ? static_cast<float>(products / squares) : 0;
}

}  // namespace

float largest_magnitude(const Tensor& weights) {
  const Tensor floats = convert(weights, DType::kFloat32);
  float largest = 0;
  for (const float weight : floats.values<float>()) {
    if (std::isnan(weight)) return INFINITY;
    largest = std::max(largest, std::abs(weight));
  }
  return largest;
}

Codes byte_codes(const Tensor& weights, std::optional<int> axis, int most,
                 std::span<const float> least_scales) {
  const Tensor floats = convert(weights, DType::kFloat32);
  const float* values = floats.values<float>().data();
  const auto limit = static_cast<float>(most);
  std::vector<float> scales(axis ? weights.dims()[*axis] : 1);
  for_each_element(weights, axis, [&](int64_t position, int64_t channel) {
    scales[channel] = std::max(scales[channel], std::abs(values[position]));
  });
  for (float& scale : scales) scale = std::max(scale / limit, kLeastScale);
  for (size_t i = 0; i < least_scales.size(); ++i) {
    float& scale = scales[axis ? i : 0];
    scale = std::max(scale, least_scales[i]);
  }

  const Tensor codes(DType::kInt8, weights.dims());
  int8_t* bytes = codes.values<int8_t>().data();
  for_each_element(weights, axis, [&](int64_t position, int64_t channel) {
    bytes[position] =
        static_cast<int8_t>(rounded(values[position] / scales[channel], -limit, limit));
  });
  return {codes, Tensor::of(axis ? Ints{std::ssize(scales)} : Ints(), scales)};
}

Tensor transposed_bytes(const Tensor& matrix) {
  constexpr int64_t kBand = 64;
  const int64_t rows = matrix.dims()[0];
  const int64_t columns = matrix.dims()[1];
  Tensor result(matrix.dtype(), {columns, rows});
  const auto* from = static_cast<const std::byte*>(matrix.data());
  auto* to = static_cast<std::byte*>(result.data());
  for (int64_t first = 0; first < rows; first += kBand) {
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = first; row < std::min(rows, first + kBand); ++row) {
        to[column * rows + row] = from[row * columns + column];
      }
    }
  }
  return result;
}

// Neighbouring columns are coded together, block by block, since they may share cache lines.
Codes four_bit_codes(const Tensor& matrix, int column_axis, int64_t block_size,
                     const Threads& threads) {
  constexpr int64_t kColumnsTogether = 64;
  const Tensor floats = convert(matrix, DType::kFloat32);
  const float* values = floats.values<float>().data();
  const int64_t columns = matrix.dims()[column_axis];
  const int64_t depth = matrix.dims()[1 - column_axis];
  const int64_t column_stride = column_axis == 0 ? depth : 1;
  const int64_t depth_stride = column_axis == 0 ? 1 : columns;
  const int64_t blocks = ceil_div(depth, block_size);
  Codes result = {Tensor(DType::kUint8, {columns, blocks, block_size / 2}),
                  Tensor(DType::kFloat32, {columns, blocks})};
  uint8_t* pairs = result.codes.values<uint8_t>().data();
  float* scales = result.scales.values<float>().data();

  threads.for_ranges(columns, kColumnsTogether, [&](int64_t begin, int64_t end) {
    std::vector<float> weights(block_size);
    for (int64_t block = 0; block < blocks; ++block) {
      for (int64_t column = begin; column < end; ++column) {
        for (int64_t i = 0, row = block * block_size; i < block_size; ++i, ++row) {
          weights[i] = row < depth ? values[column * column_stride + row * depth_stride] : 0;
        }
        const int64_t position = column * blocks + block;
        scales[position] = code_block(weights, pairs + position * block_size / 2);
      }
    }
  });
  return result;
}

}  // namespace azl::tools
