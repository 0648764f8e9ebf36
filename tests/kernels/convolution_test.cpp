#include "kernels/convolution.h"

#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include "kernels/convolution/winograd.h"

namespace azl::kernels {
namespace {

using Triple = std::array<int64_t, kConvAxes>;
using Floats = std::vector<float>;

struct Case {
  FilterShape filter;
  int64_t batch = 1;
  Triple input = {1, 1, 1};
  Triple padding = {};
  bool transposed = false;
  bool planar = false;
  Activation activation;
  bool has_terms = true;
  bool has_residual = true;  // These two are among the terms.
  bool has_scale = true;

  int64_t inputs() const { return filter.groups * filter.inputs; }
  int64_t outputs() const { return filter.groups * filter.outputs; }

  ImageLayout from() const {
    ImageLayout layout = ImageLayout::dense(batch, input, planar ? 1 : inputs());
    if (!planar) return layout;
    layout.channel_stride = layout.batch.stride;
    layout.batch.stride *= inputs();
    return layout;
  }

  ImageLayout to() const {
    Triple sizes;
    for (int i = 0; i < kConvAxes; ++i) {
      const FilterAxis& axis = filter.axes[i];
      const int64_t size = transposed
                               ? (input[i] - 1) * axis.stride + axis.extent() - padding[i]
                               : (input[i] + 2 * padding[i] - axis.extent()) / axis.stride + 1;
      sizes[i] = std::max<int64_t>(size, 1);
    }
    return ImageLayout::dense(batch, sizes, outputs());
  }
};

Floats random_floats(int64_t count, float scale = 1) {
  static std::mt19937 engine;
  std::uniform_real_distribution<float> distribution(-scale, scale);
  Floats values(count);
  for (float& value : values) value = distribution(engine);
  return values;
}

double activated(double x, const Activation& activation) {
  switch (activation.kind) {
    case Activation::Kind::kClamp:
      return std::isnan(x) ? x : std::clamp<double>(x, activation.alpha, activation.beta);
    case Activation::Kind::kHardSwish:
      return x * std::clamp<double>(activation.alpha * x + activation.beta, 0, 1);
    case Activation::Kind::kTanh:
      return std::tanh(x);
    default:
      return x;
  }
}

class Trial {
 public:
  explicit Trial(const Case& c)
      : input(random_floats(c.from().pixels() * c.inputs())),
        case_(c),
        from_(c.from()),
        to_(c.to()),
        weights_(
            random_floats(c.outputs() * c.filter.depth(), 2 / std::sqrt(c.filter.depth() + 1.0F))),
        terms_(random_floats(3 * c.outputs())),
        residual_(random_floats(to_.pixels() * c.outputs())) {}

  void check() const {
    const Floats got = run(1);
    for (size_t i = 0; i < got.size(); ++i) {
      const double wanted = expected(static_cast<int64_t>(i));
      if (std::isfinite(wanted)) {
        ASSERT_NEAR(got[i], wanted, 2e-5) << "at " << i;
      } else {
        ASSERT_TRUE(std::isnan(wanted) ? std::isnan(got[i]) : got[i] == wanted) << "at " << i;
      }
    }
    for (const int threads : {2, 5}) {
      const Floats again = run(threads);
      ASSERT_EQ(std::memcmp(again.data(), got.data(), got.size() * sizeof(float)), 0);
    }
  }

  Floats input;

 private:
  template <class Algorithm>
  void run_with(const ConvProblem& problem, const Threads& threads) const {
    Floats packed(Algorithm::packed_size(case_.filter));
    Algorithm::pack(case_.filter, weights_.data(), packed.data(), threads);
    const Algorithm algorithm(case_.filter, packed.data());
    algorithm.run(problem, threads);
    // A large Winograd filter is streamed in the first run, and kept from the second.
    if (threads.count() == 2) algorithm.run(problem, threads);
  }

  Floats run(int threads) const {
    Floats output(residual_.size(), 1e9F);
    ConvProblem problem{input.data(), from_, output.data(), to_, case_.padding};
    if (case_.has_terms) {
      const float* terms = terms_.data();
      problem.epilogue = {terms, residual_.data(),        0,
                          {},    terms + case_.outputs(), terms + 2 * case_.outputs()};
      if (!case_.has_residual) problem.epilogue.residual = nullptr;
      if (!case_.has_scale) problem.epilogue.scale = problem.epilogue.shift = nullptr;
    }
    problem.epilogue.activation = case_.activation;
    if (case_.transposed) {
      run_with<TransposedConvolution>(problem, Threads(threads));
    } else {
      run_with<Convolution>(problem, Threads(threads));
    }
    return output;
  }

  // The offset of the input pixel that a tap joins to an output pixel, or -1.
  int64_t source(int64_t pixel, int64_t tap) const {
    int64_t offset = 0;
    for (int i = kConvAxes - 1; i >= 0; --i) {
      const FilterAxis& axis = case_.filter.axes[i];
      const int64_t output = pixel % to_.axes[i].size;
      const int64_t shift = tap % axis.size * axis.dilation - case_.padding[i];
      if (case_.transposed && (output - shift) % axis.stride != 0) return -1;
      const int64_t at =
          case_.transposed ? (output - shift) / axis.stride : output * axis.stride + shift;
      if (at < 0 || at >= from_.axes[i].size) return -1;
      offset += at * from_.axes[i].stride;
      pixel /= to_.axes[i].size;
      tap /= axis.size;
    }
    return offset + pixel * from_.batch.stride;
  }

  double expected(int64_t index) const {
    const FilterShape& filter = case_.filter;
    const int64_t channel = index % case_.outputs();
    const int64_t first = channel / filter.outputs * filter.inputs;
    double sum = 0;
    for (int64_t tap = 0; tap < filter.taps(); ++tap) {
      const int64_t offset = source(index / case_.outputs(), tap);
      for (int64_t i = 0; i < filter.inputs && offset >= 0; ++i) {
        const int64_t row = case_.transposed
                                ? (first + i) * filter.outputs + channel % filter.outputs
                                : channel * filter.inputs + i;
        const double x = input[offset + (first + i) * from_.channel_stride];
        sum += x * weights_[row * filter.taps() + tap];
      }
    }
    if (!case_.has_terms) return activated(sum, case_.activation);
    if (case_.has_residual) sum += residual_[index];
    sum = activated(sum + terms_[channel], case_.activation);
    if (!case_.has_scale) return sum;
    return sum * terms_[case_.outputs() + channel] + terms_[2 * case_.outputs() + channel];
  }

  Case case_;
  ImageLayout from_;
  ImageLayout to_;
  Floats weights_;
  Floats terms_;
  Floats residual_;
};

class RandomCases {
 public:
  int64_t pick(std::initializer_list<int64_t> choices) {
    return choices.begin()[engine_() % choices.size()];
  }

  Case make(int64_t groups, int64_t inputs, int64_t outputs) {
    Case c{.filter = {groups, inputs, outputs}, .batch = pick({1, 1, 2})};
    const int64_t rank = pick({1, 2, 2, 3});
    for (int i = kConvAxes - rank; i < kConvAxes; ++i) {
      const int64_t size = rank == 3 ? pick({1, 2, 3}) : pick({1, 2, 3, 3, 5, 7});
      c.filter.axes[i] = {size, pick({1, 1, 2, 3}), pick({1, 1, 1, 2})};
      c.input[i] = i + 1 < kConvAxes ? pick({1, 2, 5}) : pick({1, 3, 7, 14, 19, 33});
      c.padding[i] = pick({0, 0, size / 2, size / 2, -1, rank == 1 ? 11 : 2});
    }
    using enum Activation::Kind;
    const Activation activations[] = {{}, {kClamp, 0, 1}, {kHardSwish, 0.25F, 0.5F}, {kTanh}};
    c.activation = activations[pick({0, 1, 2, 3})];
    c.has_terms = pick({0, 1, 1, 1}) == 1;
    c.has_residual = pick({0, 0, 1}) == 1;
    c.has_scale = pick({0, 1}) == 1;
    return c;
  }

  void check(int count, FunctionRef<Case()> next) {
    for (int i = 0; i < count && !testing::Test::HasFailure(); ++i) {
      SCOPED_TRACE(i);
      Trial(next()).check();
    }
  }

 private:
  std::mt19937 engine_;
};

Case square(int64_t inputs, int64_t outputs, int64_t kernel, int64_t height, int64_t width) {
  return {.filter = {1, inputs, outputs, {{{}, {kernel}, {kernel}}}},
          .input = {1, height, width},
          .padding = {0, kernel / 2, kernel / 2}};
}

TEST(Convolution, Direct) {
  RandomCases r;
  r.check(200, [&] {
    return r.make(r.pick({1, 1, 2}), r.pick({0, 1, 3, 9}), r.pick({1, 5, 16, 24, 40, 70, 100}));
  });
}

TEST(Convolution, FewOutputs) {
  RandomCases r;
  r.check(80, [&] { return r.make(r.pick({1, 1, 2}), r.pick({16, 21, 32}), r.pick({1, 2, 4})); });
}

TEST(Convolution, Depthwise) {
  RandomCases r;
  r.check(200, [&] { return r.make(r.pick({2, 7, 16, 27, 48}), 1, 1); });
}

TEST(Convolution, SquareDepthwise) {
  RandomCases r;
  r.check(300, [&] {
    Case c = r.make(r.pick({16, 19, 24, 27, 40}), 1, 1);
    const FilterAxis axis = {r.pick({3, 5}), r.pick({1, 2})};
    const auto padding = [&] { return r.pick({axis.size / 2, axis.size / 2, 1, 0, -1, 3}); };
    c.filter.axes = {{{}, axis, axis}};
    c.input = {1, r.pick({2, 3, 7, 10, 21}), r.pick({7, 8, 13, 16, 20, 31})};
    c.padding = {0, padding(), padding()};
    return c;
  });
}

TEST(Convolution, NarrowGroups) {
  RandomCases r;
  r.check(100, [&] {
    const int64_t members = r.pick({2, 4, 8});
    Case c = r.make(r.pick({2, 5, 9}), members, members);
    c.transposed = r.pick({0, 0, 1}) == 1;
    return c;
  });
}

TEST(Convolution, PlanarFirstLayer) {
  RandomCases r;
  r.check(80, [&] {
    Case c = r.make(1, r.pick({2, 3, 3, 4}), r.pick({3, 16}));
    c.planar = true;
    return c;
  });
  Case banded = square(3, 8, 3, 70, 50);
  banded.planar = true;
  Trial(banded).check();
}

TEST(Convolution, Transposed) {
  RandomCases r;
  r.check(150, [&] {
    Case c = r.make(r.pick({1, 1, 2, 17}), r.pick({1, 1, 16}), r.pick({1, 1, 6}));
    c.transposed = true;
    return c;
  });
  Case banded = square(2, 64, 3, 40, 40);
  banded.filter.axes[1].stride = 2;
  banded.transposed = true;
  Trial(banded).check();
}

TEST(Convolution, DeepFiltersAreAddedInPieces) {
  Trial(square(1100, 72, 1, 9, 15)).check();
  Trial(square(70, 48, 5, 3, 5)).check();
}

Case line(int64_t inputs, int64_t outputs, int64_t kernel, int64_t length) {
  return {.filter = {1, inputs, outputs, {{{}, {}, {kernel}}}},
          .input = {1, 1, length},
          .padding = {0, 0, kernel / 2}};
}

Case dilated(Case c, int64_t dilation) {
  for (int i = 0; i < kConvAxes; ++i) {
    if (c.filter.axes[i].size > 1) c.filter.axes[i].dilation = dilation;
    c.padding[i] *= dilation;
  }
  return c;
}

Case halving(Case c) {
  c.filter.axes[1].stride = 2;
  c.filter.axes[2].stride = 2;
  return c;
}

// Each with the form that it takes.
std::vector<std::pair<Case, int>> winograd_cases() {
  return {{square(64, 83, 3, 7, 7), 0},
          {square(16, 16, 3, 31, 42), 1},
          {square(40, 72, 3, 14, 15), 1},
          {dilated(square(24, 32, 3, 23, 25), 3), 1},
          {square(144, 176, 3, 12, 16), 1},
          {line(32, 40, 3, 700), 2},
          {line(144, 180, 5, 270), 3},
          {dilated(line(35, 32, 5, 131), 2), 3},
          {dilated(line(32, 70, 7, 245), 12), 4},
          {halving(square(64, 80, 3, 29, 39)), 5}};
}

TEST(Convolution, Winograd) {
  for (auto [c, form] : winograd_cases()) {
    ASSERT_EQ(best_winograd_form(c.filter, c.to()), form);
    Trial(c).check();
    c.batch = 2;
    c.activation = {Activation::Kind::kTanh};
    Trial(c).check();
  }
}

struct Layer {
  Layer(const FilterShape& shape, const ImageLayout& from, const ImageLayout& to)
      : packed(Convolution::packed_size(shape)),
        bias(random_floats(shape.groups * shape.outputs)),
        convolution(shape, packed.data()),
        problem{.from = from,
                .to = to,
                .padding = {0, shape.axes[1].size / 2, shape.axes[2].size / 2},
                .epilogue = {.bias = bias.data()}} {
    const Floats weights = random_floats(shape.groups * shape.outputs * shape.depth());
    Convolution::pack(shape, weights.data(), packed.data(), Threads(1));
  }

  Floats run(const Floats& input) const {
    Floats output(problem.to.batch.stride);
    ConvProblem whole = problem;
    whole.input = input.data();
    whole.output = output.data();
    convolution.run(whole, Threads(1));
    return output;
  }

  Floats packed;
  Floats bias;
  Convolution convolution;
  ConvProblem problem;
};

TEST(Convolution, ChainsHaveTheBitsOfTheirStages) {
  for (const auto& [size, channels, taps] :
       {Triple{7, 336, 3}, Triple{53, 72, 3}, Triple{7, 328, 5}, Triple{53, 72, 5}}) {
    const auto image = [size = size](int64_t depth) {
      return ImageLayout::dense(1, {1, size, size}, depth);
    };
    const Layer expand({1, 10, channels}, image(10), image(channels));
    const Layer spread({channels, 1, 1, {{{}, {5}, {taps}}}}, image(channels), image(channels));
    const Layer project({1, channels, 10}, image(channels), image(10));
    const Floats input = random_floats(size * size * 10);
    const Floats expected = project.run(spread.run(expand.run(input)));
    for (const int threads : {1, 2, 5}) {
      Floats output(expected.size());
      std::array<ChainStage, 3> stages = {{{&expand.convolution, expand.problem},
                                           {&spread.convolution, spread.problem},
                                           {&project.convolution, project.problem}}};
      stages.front().problem.input = input.data();
      stages.back().problem.output = output.data();
      run_chain(stages, Threads(threads));
      ASSERT_EQ(output, expected);
    }
  }
}

TEST(Convolution, WinogradConfinesNanAndInfinity) {
  for (auto [c, form] : winograd_cases()) {
    c.has_terms = false;
    Trial trial(c);
    trial.input.front() = std::numeric_limits<float>::infinity();
    trial.input[2000] = std::numeric_limits<float>::quiet_NaN();
    trial.input.back() = -std::numeric_limits<float>::infinity();
    trial.check();
  }
}

}  // namespace
}  // namespace azl::kernels
