#include "tensor/convert.h"

#include <cmath>
#include <limits>

#include "tensor/narrow_float.h"
#include "tensor/number_text.h"
#include "test_support.h"

namespace azl {
namespace {

using enum DType;
using Doubles = std::vector<double>;
using Bytes = std::vector<uint8_t>;
using Strings = std::vector<std::string>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

template <class T>
Tensor list(const std::vector<T>& values) {
  return Tensor::of({std::ssize(values)}, values);
}

Bytes bytes_of(const Tensor& tensor) {
  const auto* data = static_cast<const uint8_t*>(tensor.data());
  return {data, data + tensor.byte_size()};
}

double rounded(double value, DType dtype, ConvertOptions options = {}) {
  return to_vector<double>(convert(Tensor::scalar(value), dtype, options))[0];
}

// The finite values that are not negative, in order.
Doubles ladder(DType dtype) {
  Doubles values;
  const auto count = static_cast<uint16_t>(1U << (bit_width(dtype) - 1));
  for (uint16_t code = 0; code < count; ++code) {
    const double value = to_vector<double>(Tensor::from_bytes(dtype, {}, &code))[0];
    if (std::isfinite(value)) values.push_back(value);
  }
  return values;
}

struct Range {
  DType dtype;
  double smallest;
  double largest;
};

constexpr Range kRanges[] = {
    {kFloat16, 0x1p-24, 65504},    {kBfloat16, 0x1p-133, 0x1.FEp127},
    {kFloat8E4M3FN, 0x1p-9, 448},  {kFloat8E4M3FNUZ, 0x1p-10, 240},
    {kFloat8E5M2, 0x1p-16, 57344}, {kFloat8E5M2FNUZ, 0x1p-17, 57344},
    {kFloat6E2M3, 0.125, 7.5},     {kFloat6E3M2, 0.0625, 28},
    {kFloat4E2M1, 0.5, 6},
};

// Every value of the type, every tie, and the neighbours of every tie.
template <class Source>
void check_rounding(DType dtype, const Doubles& values) {
  std::vector<Source> inputs;
  Doubles expected;
  for (size_t i = 0; i + 1 < values.size(); ++i) {
    const auto tie = static_cast<Source>((values[i] + values[i + 1]) / 2);
    inputs.insert(inputs.end(),
                  {static_cast<Source>(-values[i]), tie, std::nextafter(tie, Source{0}),
                   std::nextafter(tie, static_cast<Source>(kInfinity))});
    expected.insert(expected.end(), {-values[i], values[i + i % 2], values[i], values[i + 1]});
  }
  EXPECT_EQ(to_vector<double>(convert(list(inputs), dtype)), expected) << to_string(dtype);
}

TEST(Convert, NarrowFloatsRoundOnceToNearestEven) {
  for (const auto& [dtype, smallest, largest] : kRanges) {
    const Doubles values = ladder(dtype);
    EXPECT_EQ(values[1], smallest);
    EXPECT_EQ(values.back(), largest);
    check_rounding<float>(dtype, values);
    check_rounding<double>(dtype, values);
  }
}

TEST(Convert, LargeIntegersRoundOnce) {
  constexpr int64_t kJustOverATie = (int64_t{1} << 60) + (int64_t{1} << 52) + 1;
  EXPECT_EQ(
      to_vector<double>(convert(list(Ints{kJustOverATie, -kJustOverATie, INT64_MIN}), kBfloat16)),
      (Doubles{0x1.02p60, -0x1.02p60, -0x1p63}));
  EXPECT_EQ(to_vector<double>(convert(Tensor::scalar(UINT64_MAX), kBfloat16))[0], 0x1p64);
  EXPECT_EQ(to_vector<double>(convert(Tensor::scalar((int64_t{1} << 60) + 1), kFloat8E8M0))[0],
            0x1p61);
}

TEST(Convert, OverflowFollowsTheTablesOfTheSpecification) {
  const Tensor specials = list(std::vector<float>{1e6, -INFINITY, NAN, -0.0F});
  const auto codes = [&](DType dtype, bool saturate) {
    return bytes_of(convert(specials, dtype, {.saturate = saturate}));
  };
  EXPECT_EQ(codes(kFloat8E4M3FN, true), (Bytes{0x7E, 0xFE, 0x7F, 0x80}));
  EXPECT_EQ(codes(kFloat8E4M3FN, false), (Bytes{0x7F, 0xFF, 0x7F, 0x80}));
  EXPECT_EQ(codes(kFloat8E5M2, true), (Bytes{0x7B, 0xFB, 0x7E, 0x80}));
  EXPECT_EQ(codes(kFloat8E5M2, false), (Bytes{0x7C, 0xFC, 0x7E, 0x80}));
  EXPECT_EQ(codes(kFloat8E4M3FNUZ, true), (Bytes{0x7F, 0xFF, 0x80, 0}));
  EXPECT_EQ(codes(kFloat8E5M2FNUZ, false), (Bytes{0x80, 0x80, 0x80, 0}));
  EXPECT_EQ(rounded(-kInfinity, kFloat4E2M1, {.saturate = false}), -6);
  EXPECT_EQ(rounded(65520, kFloat16), kInfinity);
  EXPECT_EQ(float16_to_float(float_to_float16(65520)), INFINITY);
  EXPECT_EQ(float16_to_float(float_to_float16(-65519)), -65504);
  const auto low_payload_nan = std::bit_cast<float>(0x7F800001U);
  EXPECT_TRUE(std::isnan(float16_to_float(float_to_float16(low_payload_nan))));
  EXPECT_TRUE(std::isnan(bfloat16_to_float(float_to_bfloat16(low_payload_nan))));
}

TEST(Convert, PowersOfTwoRoundAsAsked) {
  using enum ConvertOptions::Rounding;
  const Tensor values = list(Doubles{1, 1.25, 1.5, 0, kInfinity, kNan});
  EXPECT_EQ(bytes_of(convert(values, kFloat8E8M0, {true, kUp})),
            (Bytes{127, 128, 128, 0, 254, 255}));
  EXPECT_EQ(bytes_of(convert(values, kFloat8E8M0, {true, kDown})),
            (Bytes{127, 127, 127, 0, 254, 255}));
  EXPECT_EQ(bytes_of(convert(values, kFloat8E8M0, {false, kNearest})),
            (Bytes{127, 127, 128, 255, 255, 255}));
  EXPECT_EQ(rounded(0, kFloat8E8M0), 0x1p-127);
}

TEST(Convert, IntegersWrapAndFloatsTruncate) {
  const Tensor integers = list(Ints{200, -1, (int64_t{1} << 62) + 9});
  EXPECT_EQ(to_vector<int64_t>(convert(integers, kInt8)), (Ints{-56, -1, 9}));
  EXPECT_EQ(to_vector<int64_t>(convert(integers, kUint32)), (Ints{200, 0xFFFFFFFF, 9}));
  EXPECT_EQ(to_vector<int64_t>(convert(integers, kInt4)), (Ints{-8, -1, -7}));
  EXPECT_EQ(bytes_of(convert(integers, kUint2)), Bytes{0b01'11'00});
  EXPECT_EQ(to_vector<int64_t>(list(Doubles{-2.9, kNan, 1e30, -kInfinity})),
            (Ints{-2, 0, INT64_MAX, INT64_MIN}));
  EXPECT_EQ(to_vector<int64_t>(convert(list(Doubles{-9, -8, 7.5, 8}), kInt4)), (Ints{0, -8, 7, 0}));
  EXPECT_EQ(to_vector<uint64_t>(Tensor::scalar(0x1p63))[0], uint64_t{1} << 63);
  EXPECT_EQ(bytes_of(convert(list(Doubles{-0.0, 1e-300, kNan}), kBool)), (Bytes{0, 1, 1}));
  EXPECT_EQ(to_vector<float>(Tensor::from_bytes(kBool, {}, "\x7F"))[0], 1);
}

// The length spans several tiles and ends inside a byte of the packed types.
TEST(Convert, EveryPairWorksOnMisalignedData) {
  Doubles values(1031);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i * i % 7 % 2);
  std::vector<DType> dtypes = {kBool};
  for (int code = 1; dtype_from_onnx(code); ++code) {
    const DType dtype = *dtype_from_onnx(code);
    if (is_numeric(dtype) && dtype != kFloat8E8M0) dtypes.push_back(dtype);
  }
  for (const DType from : dtypes) {
    Bytes source = bytes_of(convert(list(values), from));
    source.insert(source.begin(), 0);
    for (const DType to : dtypes) {
      Bytes target(1 + byte_size(to, std::ssize(values)));
      convert(from, &source[1], to, &target[1], std::ssize(values));
      EXPECT_EQ(to_vector<double>(Tensor(to, {std::ssize(values)}, &target[1], nullptr)), values)
          << to_string(from) << " to " << to_string(to);
    }
  }
}

TEST(Convert, RefusesStringsAndComplexNumbers) {
  for (const DType dtype : {kString, kComplex64}) {
    EXPECT_TRUE(fails_with(ErrorCode::kInvalidModel, "cannot convert",
                           [&] { convert(Tensor::scalar(1.0), dtype); }));
  }
}

Tensor parsed(const Strings& texts, DType dtype) {
  return numbers_from_text(Tensor::from_strings({std::ssize(texts)}, texts), dtype);
}

TEST(NumberText, WritesTheFewestDigits) {
  EXPECT_EQ(numbers_to_text(list(std::vector<float>{0.1F, -2, NAN, -INFINITY})),
            (Strings{"0.1", "-2", "NaN", "-INF"}));
  EXPECT_EQ(numbers_to_text(Tensor::scalar(UINT64_MAX)), Strings{"18446744073709551615"});
}

TEST(NumberText, ReadsEveryNotation) {
  EXPECT_EQ(
      to_vector<double>(parsed({"+INF", "-iNf", " 1E2", "1e999", "-1e-999", "+.5"}, kFloat32)),
      (Doubles{kInfinity, -kInfinity, 100, kInfinity, 0, 0.5}));
  EXPECT_EQ(to_vector<int64_t>(parsed({"9007199254740993", "100.5", "-1e3"}, kInt64)),
            (Ints{9007199254740993, 100, -1000}));
  for (const char* text : {"", "one", "1 2", "+-1"}) {
    EXPECT_TRUE(
        fails_with(ErrorCode::kInvalidModel, "not a number", [&] { parsed({text}, kInt32); }));
  }
}

}  // namespace
}  // namespace azl
