// The kernels of training against plain loops in double precision.
#include "kernels/backward.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>
#include <vector>

#include "kernels/dispatch.h"
#include "kernels/filter_gradient.h"

namespace azl::kernels {
namespace {

using Kind = Activation::Kind;
using Vector = std::vector<float>;

constexpr int64_t kWidths[] = {1, 3, 16, 21, 83};
constexpr Activation kActivations[] = {{Kind::kNone},
                                       {Kind::kClamp, 0, INFINITY},
                                       {Kind::kClamp, -1, 0.5F},
                                       {Kind::kLeakyRelu, 0.1F},
                                       {Kind::kHardSigmoid, 0.2F, 0.5F},
                                       {Kind::kHardSwish, 1.0F / 6, 0.5F},
                                       {Kind::kSigmoid},
                                       {Kind::kSilu},
                                       {Kind::kTanh},
                                       {Kind::kGelu},
                                       {Kind::kGeluTanh}};

const BackwardKernels& simd() {
  return active<BackwardKernels>();
}

Vector noise(int64_t count, int seed) {
  std::mt19937 engine(seed);
  Vector values(count);
  for (float& value : values) value = static_cast<float>(engine()) * 0x1p-29F - 4;
  return values;
}

double activated(const Activation& activation, double x) {
  const double gate = std::clamp(activation.alpha * x + activation.beta, 0.0, 1.0);
  switch (activation.kind) {
    case Kind::kClamp:
      return std::clamp<double>(x, activation.alpha, activation.beta);
    case Kind::kLeakyRelu:
      return x < 0 ? activation.alpha * x : x;
    case Kind::kHardSigmoid:
      return gate;
    case Kind::kHardSwish:
      return x * gate;
    case Kind::kSigmoid:
      return 1 / (1 + std::exp(-x));
    case Kind::kSilu:
      return x / (1 + std::exp(-x));
    case Kind::kTanh:
      return std::tanh(x);
    case Kind::kGelu:
      return x * (1 + std::erf(x / std::numbers::sqrt2)) / 2;
    case Kind::kGeluTanh:
      return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
    default:
      return x;
  }
}

double slope(const Activation& activation, double x) {
  constexpr double kStep = 1e-7;
  return (activated(activation, x + kStep) - activated(activation, x - kStep)) / (2 * kStep);
}

TEST(Backward, ActivationGradientInPlace) {
  const Vector x = noise(203, 1);
  const Vector incoming = noise(203, 2);
  for (const Activation& activation : kActivations) {
    Vector gradient = incoming;
    simd().activation_gradient(activation, x.data(), gradient.data(), gradient.data(), 203);
    for (size_t i = 0; i < x.size(); ++i) {
      ASSERT_NEAR(gradient[i], incoming[i] * slope(activation, x[i]), 1e-5)
          << static_cast<int>(activation.kind) << " at " << x[i];
    }
  }
}

TEST(Backward, MomentsFarFromZero) {
  constexpr int64_t kRows = 150;
  for (const int64_t channels : kWidths) {
    Vector x = noise(kRows * channels, 1);
    for (float& value : x) value += 1000;
    Vector means(channels);
    Vector squares(channels);
    simd().moments(x.data(), kRows, channels, means.data(), squares.data());
    for (int64_t c = 0; c < channels; ++c) {
      double mean = 0;
      double sum = 0;
      for (int64_t row = 0; row < kRows; ++row) mean += x[row * channels + c] / double{kRows};
      for (int64_t row = 0; row < kRows; ++row) sum += std::pow(x[row * channels + c] - mean, 2);
      ASSERT_NEAR(means[c], mean, 1e-4);
      ASSERT_NEAR(squares[c], sum, sum * 1e-5);
    }
  }
}

void check_channels(int64_t channels, const Activation& activation) {
  constexpr int64_t kRows = 70;
  const Vector x = noise(kRows * channels, 1);
  const Vector gradient = noise(kRows * channels, 2);
  const Vector mean = noise(channels, 3);
  const Vector factor = noise(channels, 4);
  const Vector bias = noise(channels, 5);
  const ChannelRows rows = {x.data(),      kRows,       channels,  mean.data(),
                            factor.data(), bias.data(), activation};
  Vector y(x.size());
  Vector of_x(x.size());
  Vector sums(channels);
  Vector products(channels);
  simd().normalize_channels(rows, y.data());
  simd().sum_channel_gradients(rows, gradient.data(), sums.data(), products.data());
  simd().finish_channel_gradients(rows, gradient.data(), bias.data(), mean.data(), of_x.data());
  for (int64_t c = 0; c < channels; ++c) {
    double sum = 0;
    double product = 0;
    for (int64_t i = c; i < std::ssize(x); i += channels) {
      const double centred = x[i] - mean[c];
      const double z = centred * factor[c] + bias[c];
      const double of_z = gradient[i] * slope(activation, z);
      sum += of_z;
      product += of_z * centred;
      ASSERT_NEAR(y[i], activated(activation, z), 1e-5);
      ASSERT_NEAR(of_x[i], (of_z - bias[c] - centred * mean[c]) * factor[c], 1e-4);
    }
    ASSERT_NEAR(sums[c], sum, 1e-4);
    ASSERT_NEAR(products[c], product, 1e-3);
  }
}

TEST(Backward, Channels) {
  for (const int64_t channels : kWidths) {
    for (const Activation& activation : kActivations) check_channels(channels, activation);
  }
}

// The sum of a normalised row times its gain and its gradient.
double weighted_norm(std::vector<double> x, const Vector& gain, const Vector& gradient,
                     bool centre) {
  const auto size = static_cast<double>(x.size());
  double mean = 0;
  double variance = 0;
  double total = 0;
  for (const double value : x) mean += centre ? value / size : 0;
  for (const double value : x) variance += (value - mean) * (value - mean) / size;
  for (size_t i = 0; i < x.size(); ++i) total += (x[i] - mean) * gain[i] * gradient[i];
  return total / std::sqrt(variance + 0.25);
}

void check_norm(int64_t size, bool centre) {
  const Vector x = noise(size, 1);
  const Vector gain = noise(size, 2);
  const Vector gradient = noise(size, 3);
  Vector of_x(size);
  Vector of_gain(size);
  Vector of_bias(size, 1);
  simd().norm_gradient({x.data(), gain.data(), gradient.data(), of_x.data(), of_gain.data(),
                        of_bias.data(), 1, size, 0.25F, centre});
  for (int64_t i = 0; i < size; ++i) {
    std::vector<double> moved(x.begin(), x.end());
    Vector one(size);
    one[i] = 1;
    ASSERT_NEAR(of_gain[i], weighted_norm(moved, one, gradient, centre), 1e-5);
    ASSERT_EQ(of_bias[i], gradient[i] + 1);
    const double before = weighted_norm(moved, gain, gradient, centre);
    moved[i] += 1e-7;
    ASSERT_NEAR(of_x[i], (weighted_norm(moved, gain, gradient, centre) - before) / 1e-7, 1e-4);
  }
}

TEST(Backward, NormGradient) {
  for (const int64_t size : kWidths) {
    for (const bool centre : {true, false}) check_norm(size, centre);
  }
}

TEST(Backward, SoftmaxGradient) {
  for (const int64_t size : kWidths) {
    const Vector weights = noise(size, 1);
    const Vector incoming = noise(size, 2);
    Vector gradient = incoming;
    simd().softmax_gradient(weights.data(), gradient.data(), size, 0.5F);
    double expected = 0;
    for (int64_t i = 0; i < size; ++i) expected += double{weights[i]} * incoming[i];
    for (int64_t i = 0; i < size; ++i) {
      ASSERT_NEAR(gradient[i], 0.5 * weights[i] * (incoming[i] - expected), 1e-4);
    }
  }
}

TEST(Backward, TheFirstMaximumTakesTheGradient) {
  for (const int64_t channels : kWidths) {
    Vector x = noise(3 * channels, 1);
    for (float& value : x) value = std::round(value / 3);
    const Vector gradient = noise(channels, 2);
    const Ints offsets = {0, channels, 2 * channels};
    Vector of_x(x.size(), 1);
    simd().add_at_maxima(x.data(), offsets, gradient.data(), channels, of_x.data());
    for (int64_t c = 0; c < channels; ++c) {
      const int64_t first =
          *std::ranges::max_element(offsets, {}, [&](int64_t i) { return x[i + c]; });
      for (const int64_t i : offsets) ASSERT_EQ(of_x[i + c], i == first ? 1 + gradient[c] : 1);
    }
  }
}

// For two axes of one size, filter and padding.
double plain_weight_gradient(const FilterGradient& p, int64_t output, int64_t input, int64_t tap) {
  const FilterAxis& filter = p.shape.axes[2];
  const int64_t size = p.to.axes[2].size;
  const int64_t channel = output / p.shape.outputs * p.shape.inputs + input;
  double sum = 0;
  for (int64_t pixel = 0; pixel < p.to.pixels(); ++pixel) {
    const int64_t y =
        pixel / size % size * filter.stride + tap / filter.size * filter.dilation - p.padding[1];
    const int64_t x =
        pixel % size * filter.stride + tap % filter.size * filter.dilation - p.padding[2];
    if (std::min(x, y) < 0 || std::max(x, y) >= p.from.axes[2].size) continue;
    const int64_t at = pixel / size / size * p.from.batch.stride + y * p.from.axes[1].stride +
                       x * p.from.axes[2].stride + channel;
    sum += double{p.image[at]} * p.gradient[pixel * p.shape.groups * p.shape.outputs + output];
  }
  return sum;
}

void check_filter(int64_t groups, int64_t inputs, int64_t outputs, FilterAxis axis, int64_t size) {
  const int64_t padding = axis.size / 2;
  const int64_t windows = (size + 2 * padding - axis.extent()) / axis.stride + 1;
  FilterGradient problem{.shape = {groups, inputs, outputs, {FilterAxis(), axis, axis}},
                         .from = ImageLayout::dense(3, {1, size, size}, groups * inputs),
                         .to = ImageLayout::dense(3, {1, windows, windows}, groups * outputs),
                         .padding = {0, padding, padding}};
  const Vector image = noise(problem.from.pixels() * groups * inputs, 1);
  const Vector gradient = noise(problem.to.pixels() * groups * outputs, 2);
  const int64_t taps = problem.shape.taps();
  Vector alone(groups * outputs * inputs * taps);
  Vector shared(alone.size());
  problem.image = image.data();
  problem.gradient = gradient.data();
  problem.result = alone.data();
  filter_gradient(problem, Threads(1));
  problem.result = shared.data();
  filter_gradient(problem, Threads(3));
  ASSERT_EQ(alone, shared);
  for (int64_t i = 0; i < std::ssize(alone); ++i) {
    ASSERT_NEAR(alone[i],
                plain_weight_gradient(problem, i / taps / inputs, i / taps % inputs, i % taps),
                2e-3)
        << groups << " groups of " << inputs << " to " << outputs << ", at " << i;
  }
}

TEST(FilterGradient, Pointwise) {
  check_filter(1, 16, 16, {}, 19);
  check_filter(1, 24, 7, {}, 19);
  check_filter(1, 300, 101, {}, 3);
  check_filter(1, 32, 8, {.stride = 2}, 7);
}

TEST(FilterGradient, Dense) {
  check_filter(1, 3, 16, {3, 2}, 35);
  check_filter(1, 37, 13, {3, 1, 2}, 9);
  check_filter(3, 5, 2, {2}, 6);
}

TEST(FilterGradient, Depthwise) {
  for (const int64_t channels : kWidths) {
    check_filter(channels, 1, 1, {3}, 18);
    check_filter(channels, 1, 1, {5, 2}, 7);
    check_filter(channels, 1, 1, {7}, 2);
  }
}

}  // namespace
}  // namespace azl::kernels
