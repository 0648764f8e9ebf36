#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "kernels/block_gemm.h"
#include "kernels/dispatch.h"
#include "kernels/integer_gemm.h"

namespace azl::kernels {
namespace {

using Bytes = std::vector<uint8_t>;

Bytes random_bytes(int64_t count, unsigned seed) {
  std::mt19937 random(seed);
  Bytes bytes(count);
  for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random());
  return bytes;
}

std::vector<float> random_floats(int64_t count, float low, float high) {
  std::mt19937 random(count);
  std::vector<float> values(count);
  for (float& value : values) value = std::uniform_real_distribution<float>(low, high)(random);
  return values;
}

int value_of(uint8_t code, bool is_signed) {
  return is_signed ? static_cast<int8_t>(code) : code;
}

float dequantized(uint8_t code, const ByteCoding& coding) {
  return static_cast<float>(value_of(code, coding.is_signed) - coding.zero) * coding.scale;
}

uint8_t quantized(float x, const ByteCoding& coding) {
  const float lowest = coding.is_signed ? -128 : 0;
  const float code = std::nearbyint(x / coding.scale) + static_cast<float>(coding.zero);
  return static_cast<int>(code > lowest ? std::min(code, lowest + 255) : lowest);
}

TEST(Quantize, RoundsTiesToEvenAndSaturates) {
  std::vector<float> values = {NAN, INFINITY, -INFINITY, 1e30F};
  for (int half = -600; half < 601; ++half) values.push_back(1.5F * static_cast<float>(half));
  const auto count = static_cast<int64_t>(values.size());
  for (const ByteCoding coding : {ByteCoding{3, 55, false}, ByteCoding{-3, -7, true}}) {
    Bytes codes(count);
    std::vector<float> back(count);
    active<QuantizeKernels>().quantize(values.data(), coding, codes.data(), count);
    active<QuantizeKernels>().dequantize(codes.data(), coding, back.data(), count);
    for (int64_t i = 0; i < count; ++i) {
      ASSERT_EQ(codes[i], quantized(values[i], coding)) << values[i];
      ASSERT_EQ(back[i], dequantized(codes[i], coding));
    }
  }
}

TEST(Quantize, RangeCoversZeroAndKeepsNan) {
  const auto range = active<QuantizeKernels>().range;
  std::vector<float> values = random_floats(37, 1, 2);
  EXPECT_EQ(range(values.data(), 37).lowest, 0);
  EXPECT_EQ(range(values.data(), 37).highest, *std::max_element(values.begin(), values.end()));
  values[36] = -5;
  EXPECT_EQ(range(values.data(), 37).lowest, -5);
  for (const float nan : {NAN, -NAN}) {
    values[3] = nan;
    EXPECT_TRUE(std::isnan(range(values.data(), 37).lowest));
    EXPECT_TRUE(std::isnan(range(values.data(), 37).highest));
  }
}

// Random bytes cover the whole range, so most pairs of weights could saturate 16 bits.
void check_integer_gemm(int64_t rows, int64_t depth, int64_t columns, bool left_is_signed,
                        bool right_is_signed) {
  const Bytes left = random_bytes(rows * depth, 1);
  const Bytes right = random_bytes(depth * columns, 2);
  const Bytes zeros = random_bytes(columns, 3);
  const ByteMatrices source = {right.data(), right_is_signed, 1, depth, columns, 0, columns, 1};
  const PackedIntegers packed(PackedIntegers::pack(source, Threads()), source);
  std::vector<int32_t> sums(rows * columns);
  IntegerGemm product = {.rows = rows,
                         .left = left.data(),
                         .left_is_signed = left_is_signed,
                         .left_zero = 17,
                         .right = &packed,
                         .right_zeros = zeros.data(),
                         .has_zero_per_column = true,
                         .result = sums.data()};
  integer_gemm(product, Threads(2));

  const std::vector<float> multipliers = random_floats(columns, 1e-5F, 2e-5F);
  const Bytes addend = random_bytes(rows * columns, 4);
  const Requantization first = {{0.05F, -3, true}};
  Bytes codes(rows * columns);
  product.result = codes.data();
  product.epilogue = {.multipliers = multipliers.data(),
                      .requantization = &first,
                      .addend = addend.data(),
                      .addend_coding = {0.03F, 100, false},
                      .sum_requantization = {{0.04F, 9, false}, 0, 6}};
  integer_gemm(product, Threads(2));

  for (int64_t i = 0; i < rows * columns; ++i) {
    const int64_t column = i % columns;
    int32_t sum = 0;
    for (int64_t k = 0; k < depth; ++k) {
      sum += (value_of(left[i / columns * depth + k], left_is_signed) - 17) *
             (value_of(right[k * columns + column], right_is_signed) -
              value_of(zeros[column], right_is_signed));
    }
    ASSERT_EQ(sums[i], sum) << rows << " by " << depth << " by " << columns << " at " << i;
    const uint8_t own = quantized(static_cast<float>(sum) * multipliers[column], first.to);
    const float total =
        dequantized(own, first.to) + dequantized(addend[i], product.epilogue.addend_coding);
    ASSERT_EQ(codes[i],
              quantized(std::clamp(total, 0.0F, 6.0F), product.epilogue.sum_requantization.to));
  }
}

TEST(IntegerGemm, IsExact) {
  for (const bool left_is_signed : {false, true}) {
    for (const bool right_is_signed : {false, true}) {
      for (const int64_t rows : {1, 2, 3, 4, 5, 31, 150}) {
        check_integer_gemm(rows, 136, 129, left_is_signed, right_is_signed);
        check_integer_gemm(rows, 7, 61, left_is_signed, right_is_signed);
      }
    }
  }
}

// Each block of the left holds whole numbers up to 127, which quantisation leaves as they are.
void check_block_gemm(const BlockLayout& layout, int64_t rows, bool quantizes_left) {
  const int64_t blocks = layout.blocks();
  const Bytes codes = random_bytes(layout.columns * blocks * layout.code_bytes(), 1);
  const std::vector<float> scales = random_floats(layout.columns * blocks, -1, 1);
  const std::vector<float> zeros = random_floats(layout.columns * blocks, 0, 4);
  std::vector<float> left = random_floats(rows * layout.depth, -127, 127);
  for (size_t i = 0; i < left.size(); ++i) {
    left[i] = i % layout.depth % layout.block_size == 0 ? -127 : std::round(left[i]);
  }
  const Tensor packed = pack_blocks(layout,
                                    {codes.data(), reinterpret_cast<const uint8_t*>(scales.data()),
                                     reinterpret_cast<const uint8_t*>(zeros.data())},
                                    Threads());
  std::vector<float> result(rows * layout.columns);
  block_gemm(
      {layout, packed.values<uint8_t>().data(), rows, left.data(), quantizes_left, result.data()},
      Threads(2));

  for (int64_t i = 0; i < rows * layout.columns; ++i) {
    double sum = 0;
    double magnitude = 0;
    for (int64_t k = 0; k < layout.depth; ++k) {
      const int64_t block = i % layout.columns * blocks + k / layout.block_size;
      const int64_t bit = (block * layout.block_size + k % layout.block_size) * layout.bits;
      const int code = (codes[bit / 8] >> bit % 8) & ((1 << layout.bits) - 1);
      const double zero = layout.zero_bytes() > 0 ? zeros[block] : 1 << (layout.bits - 1);
      const double term =
          left[i / layout.columns * layout.depth + k] * (code - zero) * scales[block];
      sum += term;
      magnitude += std::abs(term);
    }
    ASSERT_NEAR(result[i], sum, 2e-6 * magnitude) << layout.format() << ", " << rows << " rows";
  }
}

TEST(BlockGemm, MatchesTheDecodedWeights) {
  for (const int bits : {2, 4, 8}) {
    for (const DType zero_type : {DType::kUndefined, DType::kFloat32}) {
      for (const int64_t block_size : {16, 64}) {
        for (const int64_t rows : {1, 4, 11}) {
          const BlockLayout layout = {bits, block_size, 176, 37, DType::kFloat32, zero_type};
          check_block_gemm(layout, rows, false);
          check_block_gemm(layout, rows, true);
        }
      }
    }
  }
}

}  // namespace
}  // namespace azl::kernels
