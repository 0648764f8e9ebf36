// The optimisers' loops and the random numbers, against plain loops in double precision.
#include "kernels/training.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <vector>

#include "kernels/dispatch.h"

namespace azl::kernels {
namespace {

constexpr int64_t kCount = 5 * kUpdateGranule;

template <class T>
class UpdateTest : public testing::Test {
 protected:
  static constexpr double kTolerance = 64 * std::numeric_limits<T>::epsilon();

  static const UpdateKernels& simd() {
    const auto& table = active<TrainingKernels>();
    return sizeof(T) == sizeof(float) ? table.float32 : table.float64;
  }

  static std::vector<T> wave(double frequency, double offset = 0) {
    std::vector<T> values(kCount);
    for (int i = 0; i < kCount; ++i) values[i] = static_cast<T>(std::sin(i * frequency) + offset);
    return values;
  }

  UpdateArrays arrays() {
    return {values_.data(), gradients_.data(), first_.data(), second_.data(), kCount};
  }

  std::vector<T> values_ = wave(1);
  std::vector<T> gradients_ = wave(2);
  std::vector<T> first_ = wave(3);
  std::vector<T> second_ = wave(4, 2);
};

using Floats = testing::Types<float, double>;
TYPED_TEST_SUITE(UpdateTest, Floats);

TYPED_TEST(UpdateTest, Sgd) {
  for (const bool nesterov : {false, true}) {
    const auto values = this->values_;
    const auto first = this->first_;
    this->simd().sgd(this->arrays(), {0.5, 0.1, 0.9, 0.2, nesterov});
    for (int i = 0; i < kCount; ++i) {
      const double gradient = this->gradients_[i] * 0.5 + values[i] * 0.2;
      const double moment = first[i] * 0.9 + gradient;
      const double direction = nesterov ? gradient + moment * 0.9 : moment;
      EXPECT_NEAR(this->first_[i], moment, this->kTolerance);
      EXPECT_NEAR(this->values_[i], values[i] - 0.1 * direction, this->kTolerance);
    }
  }
}

TYPED_TEST(UpdateTest, Adam) {
  const auto values = this->values_;
  const auto first = this->first_;
  const auto second = this->second_;
  this->simd().adam(this->arrays(), {0.5, 0.1, 0.9, 0.8, 0.01, 0.7});
  for (int i = 0; i < kCount; ++i) {
    const double gradient = this->gradients_[i] * 0.5;
    const double mean = first[i] * 0.9 + gradient * 0.1;
    const double square = second[i] * 0.8 + gradient * gradient * 0.2;
    EXPECT_NEAR(this->first_[i], mean, this->kTolerance);
    EXPECT_NEAR(this->second_[i], square, this->kTolerance);
    EXPECT_NEAR(this->values_[i], values[i] * 0.7 - 0.1 * mean / (std::sqrt(square) + 0.01),
                this->kTolerance);
  }
}

TYPED_TEST(UpdateTest, TinyMomentsVanishAndNanStays) {
  this->first_[0] = std::numeric_limits<TypeParam>::min();
  this->first_[1] = std::numeric_limits<TypeParam>::quiet_NaN();
  this->simd().adam(this->arrays(), {0, 0.1, 0.9, 0.8, 0.01, 1});
  EXPECT_EQ(this->first_[0], 0);
  EXPECT_TRUE(std::isnan(this->first_[1]));
}

TYPED_TEST(UpdateTest, Sums) {
  const auto values = this->values_;
  this->simd().add_into(this->values_.data(), this->gradients_.data(), kCount);
  this->simd().scale(this->values_.data(), 0.25, kCount);
  double squares = 0;
  for (int i = 0; i < kCount; ++i) {
    EXPECT_EQ(this->values_[i], (values[i] + this->gradients_[i]) / 4);
    squares += static_cast<double>(values[i]) * values[i];
  }
  EXPECT_NEAR(this->simd().sum_of_squares(values.data(), kCount), squares, this->kTolerance * 4);
}

uint32_t mix(uint32_t bits) {
  bits = (bits ^ (bits >> 16)) * 0x7FEB352DU;
  bits = (bits ^ (bits >> 15)) * 0x846CA68BU;
  return bits ^ (bits >> 16);
}

TEST(Uniform, HasTheSameBitsOnEveryInstructionSet) {
  constexpr uint32_t kFirst = 0xFFFFFFF0;
  constexpr uint32_t kKey = 0x9ABCDEF1;
  for (const uint32_t count : {0, 1, 16, 37}) {
    std::vector<float> values(count + 1, -1);
    active<TrainingKernels>().uniform(values.data(), count, kFirst, kKey);
    for (uint32_t i = 0; i < count; ++i) {
      EXPECT_EQ(values[i], static_cast<float>(mix(mix(kFirst + i) ^ kKey) >> 8) * 0x1p-24F);
    }
    EXPECT_EQ(values[count], -1);
  }
}

}  // namespace
}  // namespace azl::kernels
