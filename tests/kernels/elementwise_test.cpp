// The vector loops of the scalar table, casts and reductions against plain loops in double
// precision.
#include "kernels/elementwise.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "kernels/cast.h"
#include "kernels/reduce.h"

namespace azl::kernels {
namespace {

using enum ScalarFunction;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr double kAlpha = 0.25;
constexpr double kBeta = 0.5;

// The special values, then a sweep through every exponent, then a fine one near zero.
std::vector<float> every_kind_of_float() {
  std::vector<float> values = {0.0F, -0.0F, kInfinity,      -kInfinity,     kNan,   1,      -1,
                               0.5F, -2.5F, 0x1.fffffep-2F, 0x1.000002p23F, 88.72F, -103.9F};
  for (uint64_t bits = 1; bits >> 32 == 0; bits += 262139) {
    const auto value = std::bit_cast<float>(static_cast<uint32_t>(bits));
    if (!std::isnan(value)) values.push_back(value);
  }
  for (int i = -4000; i < 4000; ++i) values.push_back(static_cast<float>(i) * 0.00317F);
  return values;
}

template <class Result, class T>
std::vector<Result> apply(ScalarFunction function, const std::vector<T>& a, const std::vector<T>& b,
                          int64_t b_mask = ArrayOperand::kVarying) {
  std::vector<Result> result(a.size());
  const ArrayCall call{{{{a.data(), ArrayOperand::kVarying}, {b.data(), b_mask}}},
                       result.data(),
                       std::ssize(a),
                       kAlpha,
                       kBeta};
  find_array_kernel(function, kDTypeOf<T>).function(call);
  return result;
}

bool is_close(float actual, double expected, double ulps, double absolute) {
  const auto rounded = static_cast<float>(expected);
  if (std::isnan(rounded)) return std::isnan(actual);
  if (std::isinf(rounded)) return actual == rounded;
  if (expected == 0 && absolute == 0)
    return actual == 0 && std::signbit(actual) == std::signbit(rounded);
  const double ulp = std::nextafter(std::abs(rounded), kInfinity) - std::abs(rounded);
  return std::abs(actual - expected) <= ulps * ulp + absolute;
}

// The float64 rows are the C library's functions, plain formulas of them, or tested against them.
void expect_like_float64(ScalarFunction function, double ulps, double absolute = 0) {
  const std::vector<float> a = every_kind_of_float();
  std::vector<float> b = a;
  std::rotate(b.begin() + 1, b.begin() + 3, b.end());
  const auto actual = apply<float>(function, a, b);
  const auto expected = apply<double>(function, std::vector<double>(a.begin(), a.end()),
                                      std::vector<double>(b.begin(), b.end()));
  for (size_t i = 0; i < a.size(); ++i) {
    ASSERT_TRUE(is_close(actual[i], expected[i], ulps, absolute))
        << "row " << static_cast<int>(function) << " of " << a[i] << " and " << b[i] << " gives "
        << actual[i] << ", not " << expected[i];
  }
}

TEST(Elementwise, ExactRowsRoundCorrectly) {
  for (const ScalarFunction function :
       {kAbs, kNegate, kSign, kFloor, kCeil, kRound, kClamp, kMinimum, kMaximum, kTruncatedMod}) {
    expect_like_float64(function, 0);
  }
  for (const ScalarFunction function :
       {kReciprocal, kSqrt, kLeakyRelu, kAdd, kSubtract, kFloorMod}) {
    expect_like_float64(function, 0.5);
  }
}

TEST(Elementwise, TranscendentalRowsAreWithinAFewUlps) {
  for (const ScalarFunction function : {kExp, kExpm1, kLog, kLog1p, kTanh, kErf, kSoftplus}) {
    expect_like_float64(function, 4);
  }
  for (const ScalarFunction function : {kSin, kCos, kTan, kAsin, kAcos, kAtan}) {
    expect_like_float64(function, 4);
  }
  expect_like_float64(kSigmoid, 4, 1e-38);
  expect_like_float64(kSilu, 5, 1e-36);
  for (const ScalarFunction function : {kGelu, kGeluTanh, kHardSigmoid, kHardSwish}) {
    expect_like_float64(function, 2, 1e-7);
  }
}

// The C library may itself be off by a unit or two.
void expect_float64_like(ScalarFunction function, double ulps, double (*oracle)(double)) {
  const std::vector<float> floats = every_kind_of_float();
  std::vector<double> x(floats.begin(), floats.end());
  for (int i = -7500; i < 7500; ++i) x.push_back(i * 0.100013);
  for (int exponent = -1074; exponent < 1024; ++exponent) x.push_back(std::ldexp(1.3, exponent));
  const auto actual = apply<double>(function, x, x);
  for (size_t i = 0; i < x.size(); ++i) {
    const double expected = oracle(x[i]);
    const double ulp = std::nextafter(std::abs(expected), kInfinity) - std::abs(expected);
    const bool is_right =
        std::isnan(expected)
            ? std::isnan(actual[i])
            : std::signbit(actual[i]) == std::signbit(expected) &&
                  (actual[i] == expected || std::abs(actual[i] - expected) <= ulps * ulp);
    ASSERT_TRUE(is_right) << "row " << static_cast<int>(function) << " of " << x[i] << " is off by "
                          << (actual[i] - expected) / ulp;
  }
}

TEST(Elementwise, Float64RowsAgreeWithTheLibrary) {
  expect_float64_like(kExp, 1, [](double x) { return std::exp(x); });
  expect_float64_like(kLog, 1, [](double x) { return std::log(x); });
  expect_float64_like(kTanh, 4, [](double x) { return std::tanh(x); });
  expect_float64_like(kSigmoid, 3, [](double x) {
    return (x < 0 ? std::exp(x) : 1) / (1 + std::exp(-std::abs(x)));
  });
}

TEST(Elementwise, PowersByMultiplicationAgreeWithPow) {
  const std::vector<float> x = every_kind_of_float();
  for (const float exponent : {2.0F, 3.0F, 4.0F, -1.0F, 0.5F, -0.5F, 0.0F, -3.0F, 1.7F}) {
    const std::vector<float> uniform(kUniformCopies, exponent);
    const auto actual = apply<float>(kPow, x, uniform, ArrayOperand::kUniform);
    for (size_t i = 0; i < x.size(); ++i) {
      const double expected = std::pow(static_cast<double>(x[i]), static_cast<double>(exponent));
      ASSERT_TRUE(is_close(actual[i], expected, 3, 0)) << x[i] << " to the " << exponent;
    }
  }
}

TEST(Elementwise, ComparisonsAreFalseForNan) {
  const std::vector<float> a = {1, 2, kNan, 3, -0.0F};
  const std::vector<float> b = {2, 2, 1, kNan, 0};
  EXPECT_EQ(apply<int32_t>(kLess, a, b), std::vector<int32_t>({1, 0, 0, 0, 0}));
  EXPECT_EQ(apply<int32_t>(kLessEqual, a, b), std::vector<int32_t>({1, 1, 0, 0, 1}));
  EXPECT_EQ(apply<int32_t>(kEqual, a, b), std::vector<int32_t>({0, 1, 0, 0, 1}));
  EXPECT_EQ(apply<int32_t>(kIsNan, a, b), std::vector<int32_t>({0, 0, 1, 0, 0}));
}

TEST(Elementwise, Int32RowsAreInt64RowsWrapped) {
  std::vector<int32_t> a = {std::numeric_limits<int32_t>::min(), 7, 7};
  std::vector<int32_t> b = {-1, 0, 7};
  for (int i = 0; i < 40; ++i) {
    a.push_back(static_cast<int32_t>(hash_combine(1, i)));
    b.push_back(static_cast<int32_t>(hash_combine(2, i)) >> (i % 32));
  }
  const std::vector<int64_t> wide_a(a.begin(), a.end());
  const std::vector<int64_t> wide_b(b.begin(), b.end());
  for (const ScalarFunction function :
       {kAdd, kSubtract, kMultiply, kDivide, kFloorMod, kMinimum, kMaximum, kAnd, kOr, kXor}) {
    const auto wide = apply<int64_t>(function, wide_a, wide_b);
    EXPECT_EQ(apply<int32_t>(function, a, b), std::vector<int32_t>(wide.begin(), wide.end()));
  }
  for (size_t i = 0; i < a.size(); ++i) {
    EXPECT_EQ(apply<int32_t>(kLess, wide_a, wide_b)[i], a[i] < b[i]);
  }
  for (const ScalarFunction function : {kEqual, kLess, kLessEqual}) {
    EXPECT_EQ(apply<int32_t>(function, a, b), apply<int32_t>(function, wide_a, wide_b));
  }
}

template <class T>
void expect_uniform_divisors_like_varying_ones() {
  constexpr int64_t kLargest = std::numeric_limits<int32_t>::max();
  for (const int64_t divisor :
       Ints{1, 2, 3, 7, 64, 65, 641, 1 << 30, (1 << 30) + 1, kLargest, kLargest + 1, 0, -1, -7}) {
    // Mistakes would show beside the largest multiples. The last are too long to multiply.
    const int64_t multiple = divisor == 0 ? 0 : kLargest / divisor * divisor;
    Ints sizes = {0, 1, multiple - 1, multiple, kLargest};
    for (int i = 0; i < 200; ++i) sizes.push_back(hash_combine(3, i) >> (33 + i % 31));
    std::vector<T> a;
    for (const int64_t sign : {1, -1}) {
      for (const int64_t size : sizes) a.push_back(static_cast<T>(sign * size));
    }
    a.insert(a.end(), {std::numeric_limits<T>::min(), std::numeric_limits<T>::max(), 5});
    const std::vector<T> b(a.size(), static_cast<T>(divisor));
    for (const ScalarFunction function : {kDivide, kFloorMod, kTruncatedMod}) {
      EXPECT_EQ(apply<T>(function, a, b, ArrayOperand::kUniform), apply<T>(function, a, b))
          << "by " << divisor;
    }
  }
}

TEST(Elementwise, IntegersDivideAlikeByAConstant) {
  expect_uniform_divisors_like_varying_ones<int32_t>();
  expect_uniform_divisors_like_varying_ones<int64_t>();
  expect_uniform_divisors_like_varying_ones<uint64_t>();
}

TEST(Elementwise, TailsWriteNothingMoreAndRoundAlike) {
  std::vector<float> x(40);
  for (size_t i = 0; i < x.size(); ++i) x[i] = 0.1F * static_cast<float>(i);
  const auto whole = apply<float>(kGelu, x, x);
  for (int64_t count = 0; count < std::ssize(x); ++count) {
    const std::vector<float> part(x.begin(), x.begin() + count);
    std::vector<float> result(x.size(), -1);
    find_array_kernel(kGelu, DType::kFloat32)
        .function({{{{part.data(), ArrayOperand::kVarying}}}, result.data(), count});
    for (int64_t i = 0; i < std::ssize(x); ++i) ASSERT_EQ(result[i], i < count ? whole[i] : -1);
  }
}

// Compares as doubles, since the bits of a NaN are free.
template <class T>
void expect_cast_like_convert(DType from, const std::vector<T>& source, DType to) {
  const int64_t count = std::ssize(source);
  std::vector<uint32_t> target(count);
  std::vector<double> actual(count);
  std::vector<double> expected(count);
  cast(from, source.data(), to, target.data(), count);
  convert(to, target.data(), DType::kFloat64, actual.data(), count);
  convert(from, source.data(), to, target.data(), count);
  convert(to, target.data(), DType::kFloat64, expected.data(), count);
  for (int64_t i = 0; i < count; ++i) {
    ASSERT_TRUE(std::isnan(expected[i])
                    ? std::isnan(actual[i])
                    : std::bit_cast<uint64_t>(actual[i]) == std::bit_cast<uint64_t>(expected[i]))
        << to_string(from) << " " << +source[i] << " to " << to_string(to);
  }
}

TEST(Cast, AgreesWithScalarConversion) {
  std::vector<uint16_t> halves(65536 + 3);
  for (size_t i = 0; i < halves.size(); ++i) halves[i] = static_cast<uint16_t>(i);
  std::vector<float> floats = every_kind_of_float();
  for (uint32_t i = 0; i < 1U << 20; i += 3)
    floats.push_back(std::bit_cast<float>(i << 12));  // Ties.
  for (const DType narrow : {DType::kFloat16, DType::kBfloat16}) {
    expect_cast_like_convert(narrow, halves, DType::kFloat32);
    expect_cast_like_convert(DType::kFloat32, floats, narrow);
  }
  for (const DType to : {DType::kInt32, DType::kInt8, DType::kUint8, DType::kBool}) {
    expect_cast_like_convert(DType::kFloat32, floats, to);
  }
  std::vector<int32_t> integers = {0, 256, -256};
  for (int i = 0; i < 1000; ++i) integers.push_back(static_cast<int32_t>(hash_combine(3, i)));
  expect_cast_like_convert(DType::kInt32, integers, DType::kFloat32);
  for (const DType narrow : {DType::kBool, DType::kInt8, DType::kUint8}) {
    expect_cast_like_convert(narrow, std::vector<uint8_t>(integers.begin(), integers.end()),
                             DType::kInt32);
    expect_cast_like_convert(narrow, std::vector<uint8_t>(integers.begin(), integers.end()),
                             DType::kFloat32);
    expect_cast_like_convert(DType::kInt32, integers, narrow);
  }
}

std::vector<float> near_one(int64_t count) {
  std::vector<float> values(count);
  for (int64_t i = 0; i < count; ++i) {
    values[i] = 1 + static_cast<float>(static_cast<int>(hash_combine(4, i) % 201) - 100) / 8192;
  }
  return values;
}

double plain_reduction(Reduction reduction, const float* first, AxisSplit split) {
  double total = first[0];
  for (int64_t i = 1; i < split.size; ++i) {
    const double value = first[i * split.inner];
    if (std::isnan(value) || std::isnan(total)) return kNan;
    if (reduction == Reduction::kSum) total += value;
    if (reduction == Reduction::kProduct) total *= value;
    if (reduction == Reduction::kMinimum) total = std::min(total, value);
    if (reduction == Reduction::kMaximum) total = std::max(total, value);
  }
  return total;
}

TEST(Reduce, MatchesPlainLoopsAndKeepsNan) {
  for (const AxisSplit split :
       {AxisSplit{5, 3, 1}, {3, 149, 1}, {2, 9001, 1}, {2, 7, 3}, {2, 300, 37}, {1, 19, 531}}) {
    std::vector<float> x = near_one(split.outer * split.size * split.inner);
    x[split.size / 2 * split.inner] = kNan;
    for (const Reduction reduction :
         {Reduction::kSum, Reduction::kProduct, Reduction::kMinimum, Reduction::kMaximum}) {
      std::vector<float> y(split.outer * split.inner);
      reduce(reduction, DType::kFloat32, x.data(), Ints{split.outer, split.size, split.inner},
             Ints{1}, y.data(), Threads(2));
      for (int64_t i = 0; i < std::ssize(y); ++i) {
        const float* first = &x[i / split.inner * split.size * split.inner + i % split.inner];
        const double ulps = reduction == Reduction::kProduct ? 4 * std::sqrt(split.size) : 4;
        ASSERT_TRUE(is_close(y[i], plain_reduction(reduction, first, split), ulps, 0)) << i;
      }
    }
  }
}

TEST(Reduce, SearchFindsTheFirstOrLastExtreme) {
  for (const float extreme : {2.0F, -2.0F, kNan}) {
    for (int64_t first = 0; first < 50; first += 7) {
      std::vector<float> x = near_one(70);
      x[first] = extreme;
      x[first + 20] = extreme;
      for (const bool last : {false, true}) {
        int64_t index = -1;
        arg_reduce({extreme > 0, last}, DType::kFloat32, x.data(), {1, 70, 1}, &index, Threads(1));
        EXPECT_EQ(index, last ? first + 20 : first);
      }
    }
  }
}

TEST(Reduce, SearchDownColumnsMatchesSearchAlongRows) {
  constexpr int64_t kSize = 37;
  std::vector<float> x = near_one(kSize * kSize);
  x[40] = x[77] = kNan;
  for (int64_t row = 0; row < kSize; ++row) x[row * kSize] = -kInfinity;
  std::vector<float> transposed(x.size());
  for (int64_t i = 0; i < std::ssize(x); ++i) transposed[i] = x[i % kSize * kSize + i / kSize];
  for (const ArgSearch search :
       {ArgSearch{true, false}, {true, true}, {false, false}, {false, true}}) {
    Ints down(kSize);
    Ints along(kSize);
    arg_reduce(search, DType::kFloat32, x.data(), {1, kSize, kSize}, down.data(), Threads(1));
    arg_reduce(search, DType::kFloat32, transposed.data(), {kSize, kSize, 1}, along.data(),
               Threads(1));
    EXPECT_EQ(down, along);
  }
}

TEST(Reduce, RunningSumsRoundOnce) {
  const AxisSplit split{2, 9, 261};
  std::vector<float> x = near_one(split.outer * split.size * split.inner);
  x[300] = kInfinity;
  const std::vector<double> wide_x(x.begin(), x.end());
  for (const bool flag : {false, true}) {
    const Accumulation how{.exclusive = flag, .reverse = flag};
    std::vector<float> y(x.size());
    std::vector<double> wide_y(x.size());
    accumulate(how, DType::kFloat32, x.data(), split, y.data(), Threads(1));
    accumulate(how, DType::kFloat64, wide_x.data(), split, wide_y.data(), Threads(1));
    EXPECT_EQ(y, std::vector<float>(wide_y.begin(), wide_y.end()));
  }
}

}  // namespace
}  // namespace azl::kernels
