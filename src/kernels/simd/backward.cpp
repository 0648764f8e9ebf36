// The work on channels goes through a few rows at a time, one vector of channels after another. So
// a channel's parameters and sums stay in registers, while memory is still read almost in order.
// What an activation was applied to is computed again rather than read.
#include "kernels/backward.h"

#include <algorithm>
#include <cmath>

#include "kernels/simd/row_steps.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {
namespace {

using Kind = Activation::Kind;

// ---- Activations ----

HWY_INLINE Floats only_between(Floats x, Floats low, Floats high, Floats value) {
  const auto is_below = hn::Or(hn::Lt(x, high), hn::Eq(high, splat(kInfinity)));
  return hn::IfThenElseZero(hn::And(hn::Gt(x, low), is_below), value);
}

// The slope of x * gate, where the gate is sigmoid(u) and `growth` is x times the slope of u.
HWY_INLINE Floats gated_slope(Floats u, Floats growth) {
  const Floats gate = sigmoid(u);
  return hn::MulAdd(hn::Mul(gate, hn::Sub(splat(1), gate)), growth, gate);
}

HWY_INLINE Floats gelu_slope(Floats x) {
  const Floats below = hn::MulAdd(erf(hn::Mul(x, splat(0.707106781F))), splat(0.5F), splat(0.5F));
  const Floats bell = exp2_nonpositive(hn::Mul(hn::Mul(x, x), splat(-0.721347520F)));
  return hn::MulAdd(hn::Mul(x, bell), splat(0.398942280F), below);
}

HWY_INLINE Floats gelu_tanh_slope(Floats x) {
  const Floats square = hn::Mul(x, x);
  return gated_slope(hn::Mul(x, polynomial(square, 1.59576912F, 7.13548163e-2F)),
                     hn::Mul(x, polynomial(square, 1.59576912F, 2.14064449e-1F)));
}

// The gradient of x, from that of activation(x).
template <Kind kKind>
HWY_INLINE Floats through(const Activator<kKind>& activation, Floats x, Floats g) {
  const Floats alpha = activation.alpha;
  const Floats beta = activation.beta;
  const Floats one = splat(1);
  if constexpr (kKind == Kind::kClamp) return only_between(x, alpha, beta, g);
  if constexpr (kKind == Kind::kLeakyRelu) {
    return hn::IfThenElse(hn::Gt(x, splat(0)), g, hn::Mul(g, alpha));
  }
  if constexpr (kKind == Kind::kHardSigmoid) {
    return only_between(hn::MulAdd(x, alpha, beta), splat(0), one, hn::Mul(g, alpha));
  }
  if constexpr (kKind == Kind::kHardSwish) {
    const Floats gate = hard_sigmoid(x, alpha, beta);
    return hn::Mul(g, hn::Add(gate, only_between(gate, splat(0), one, hn::Mul(x, alpha))));
  }
  if constexpr (kKind == Kind::kSigmoid) {
    return hn::Mul(g, hn::Mul(sigmoid(x), hn::Sub(one, sigmoid(x))));
  }
  if constexpr (kKind == Kind::kTanh) return hn::Mul(g, hn::NegMulAdd(tanh(x), tanh(x), one));
  if constexpr (kKind == Kind::kSilu) return hn::Mul(g, gated_slope(x, x));
  if constexpr (kKind == Kind::kGelu) return hn::Mul(g, gelu_slope(x));
  if constexpr (kKind == Kind::kGeluTanh) return hn::Mul(g, gelu_tanh_slope(x));
  return g;
}

void activation_gradient(const Activation& activation, const float* x, const float* gradient,
                         float* of_x, int64_t count) {
  with_activation(activation, [=](auto function) HWY_ATTR {
    for_vectors(count, [&](int64_t i, auto step) HWY_ATTR {
      step.write(through(function, step.read(x + i), step.read(gradient + i)), of_x + i);
    });
  });
}

// ---- Channels ----

// Calls `body(channel, begin, end, step)`, where the offsets from `begin` to `end`, `channels`
// apart, are those of one vector of channels in a few rows.
template <class Body>
HWY_INLINE void for_columns(int64_t rows, int64_t channels, const Body& body) {
  const int64_t block = std::clamp<int64_t>(1024 / channels, 8, 64);
  for (int64_t row = 0; row < rows; row += block) {
    const int64_t end = std::min(row + block, rows) * channels;
    for_vectors(channels, [&](int64_t channel, auto step)
                              HWY_ATTR { body(channel, row * channels + channel, end, step); });
  }
}

void moments(const float* x, int64_t rows, int64_t channels, float* means, float* squares) {
  std::fill_n(means, channels, 0.0F);
  std::fill_n(squares, channels, 0.0F);
  // Taken from the first row, the mean of equal elements is exact.
  for_columns(rows, channels, [=](int64_t c, int64_t begin, int64_t end, auto step) HWY_ATTR {
    const Floats first = step.read(x + c);
    Floats sum = splat(0);
    for (int64_t i = begin; i < end; i += channels) {
      sum = hn::Add(sum, hn::Sub(step.read(x + i), first));
    }
    step.write(hn::Add(step.read(means + c), sum), means + c);
  });
  const Floats share = splat(1 / static_cast<float>(rows));
  for_vectors(channels, [&](int64_t c, auto step) HWY_ATTR {
    step.write(hn::MulAdd(step.read(means + c), share, step.read(x + c)), means + c);
  });
  for_columns(rows, channels, [=](int64_t c, int64_t begin, int64_t end, auto step) HWY_ATTR {
    const Floats mean = step.read(means + c);
    Floats sum = splat(0);
    for (int64_t i = begin; i < end; i += channels) {
      const Floats centred = hn::Sub(step.read(x + i), mean);
      sum = hn::MulAdd(centred, centred, sum);
    }
    step.write(hn::Add(step.read(squares + c), sum), squares + c);
  });
}

// The parameters of one vector of channels.
struct Column {
  Floats mean;
  Floats factor;
  Floats bias;

  template <class Step>
  HWY_INLINE static Column at(const ChannelRows& p, int64_t channel, Step step) {
    return {step.read(p.mean + channel), step.read(p.factor + channel),
            step.read(p.bias + channel)};
  }

  HWY_INLINE Floats z(Floats centred) const { return hn::MulAdd(centred, factor, bias); }
};

void normalize_channels(const ChannelRows& rows, float* y) {
  const ChannelRows p = rows;  // A copy that no store can alias.
  with_activation(p.activation, [&](auto function) HWY_ATTR {
    for_columns(p.rows, p.channels, [&](int64_t c, int64_t begin, int64_t end, auto step) HWY_ATTR {
      const Column column = Column::at(p, c, step);
      for (int64_t i = begin; i < end; i += p.channels) {
        step.write(function(column.z(hn::Sub(step.read(p.x + i), column.mean))), y + i);
      }
    });
  });
}

void sum_channel_gradients(const ChannelRows& rows, const float* gradient, float* sums,
                           float* products) {
  const ChannelRows p = rows;
  with_activation(p.activation, [&](auto function) HWY_ATTR {
    for_columns(p.rows, p.channels, [&](int64_t c, int64_t begin, int64_t end, auto step) HWY_ATTR {
      const Column column = Column::at(p, c, step);
      Floats sum = splat(0);
      Floats product = splat(0);
      for (int64_t i = begin; i < end; i += p.channels) {
        const Floats centred = hn::Sub(step.read(p.x + i), column.mean);
        const Floats of_z = through(function, column.z(centred), step.read(gradient + i));
        sum = hn::Add(sum, of_z);
        product = hn::MulAdd(of_z, centred, product);
      }
      step.write(hn::Add(step.read(sums + c), sum), sums + c);
      step.write(hn::Add(step.read(products + c), product), products + c);
    });
  });
}

void finish_channel_gradients(const ChannelRows& rows, const float* gradient, const float* offsets,
                              const float* slopes, float* of_x) {
  const ChannelRows p = rows;
  with_activation(p.activation, [&](auto function) HWY_ATTR {
    for_columns(p.rows, p.channels, [&](int64_t c, int64_t begin, int64_t end, auto step) HWY_ATTR {
      const Column column = Column::at(p, c, step);
      const Floats offset = step.read(offsets + c);
      const Floats slope = step.read(slopes + c);
      for (int64_t i = begin; i < end; i += p.channels) {
        const Floats centred = hn::Sub(step.read(p.x + i), column.mean);
        const Floats of_z = through(function, column.z(centred), step.read(gradient + i));
        const Floats rest = hn::NegMulAdd(centred, slope, hn::Sub(of_z, offset));
        step.write(hn::Mul(rest, column.factor), of_x + i);
      }
    });
  });
}

// ---- Rows ----

template <class Term>
HWY_INLINE float mean_over(int64_t size, const Term& term) {
  return static_cast<float>(sum_over(size, term) / static_cast<double>(size));
}

// The statistics are found again, in passes over a row that stays in the cache.
void norm_gradient_row(const NormGradientRows& p, const float* x, const float* gradient,
                       float* of_x) {
  const auto element = [&](int64_t i, auto step) HWY_ATTR { return step.read(x + i); };
  const Floats mean = splat(p.centre ? mean_over(p.size, element) : 0);
  const auto centred = [&](int64_t i, auto step)
                           HWY_ATTR { return hn::Sub(element(i, step), mean); };
  const auto of_unit = [&](int64_t i, auto step) HWY_ATTR {
    const Floats g = step.read(gradient + i);
    return p.gain != nullptr ? hn::Mul(g, step.read(p.gain + i)) : g;
  };
  const float variance = mean_over(p.size, [&](int64_t i, auto step) HWY_ATTR {
    return hn::Mul(centred(i, step), centred(i, step));
  });
  const float covariance = mean_over(p.size, [&](int64_t i, auto step) HWY_ATTR {
    return hn::Mul(centred(i, step), of_unit(i, step));
  });
  const Floats scale = splat(1 / std::sqrt(variance + p.epsilon));
  const Floats slope = hn::Mul(splat(covariance), scale);
  const Floats offset = splat(p.centre ? mean_over(p.size, of_unit) : 0);
  for_vectors(p.size, [&](int64_t i, auto step) HWY_ATTR {
    const Floats unit = hn::Mul(centred(i, step), scale);
    if (p.of_gain != nullptr) {
      const Floats g = step.read(gradient + i);
      step.write(hn::MulAdd(g, unit, step.read(p.of_gain + i)), p.of_gain + i);
      step.write(hn::Add(g, step.read(p.of_bias + i)), p.of_bias + i);
    }
    const Floats rest = hn::NegMulAdd(unit, slope, hn::Sub(of_unit(i, step), offset));
    step.write(hn::Mul(rest, scale), of_x + i);
  });
}

void norm_gradient(const NormGradientRows& rows) {
  const NormGradientRows p = rows;
  for (int64_t offset = 0; offset < p.rows * p.size; offset += p.size) {
    norm_gradient_row(p, p.x + offset, p.gradient + offset, p.of_x + offset);
  }
}

void softmax_gradient(const float* weights, float* gradient, int64_t size, float scale) {
  const double sum = sum_over(size, [=](int64_t i, auto step) HWY_ATTR {
    return hn::Mul(step.read(weights + i), step.read(gradient + i));
  });
  const Floats expected = splat(static_cast<float>(sum));
  for_vectors(size, [&](int64_t i, auto step) HWY_ATTR {
    const Floats factor = hn::Mul(step.read(weights + i), splat(scale));
    step.write(hn::Mul(factor, hn::Sub(step.read(gradient + i), expected)), gradient + i);
  });
}

// ---- Pools ----

void add_at_maxima(const float* x, std::span<const int64_t> offsets, const float* gradient,
                   int64_t channels, float* of_x) {
  for_vectors(channels, [=](int64_t c, auto step) HWY_ATTR {
    Floats largest = splat(-kInfinity);
    for (const int64_t offset : offsets) largest = maximum(largest, step.read(x + offset + c));
    Floats unspent = step.read(gradient + c);
    for (const int64_t offset : offsets) {
      const Floats value = step.read(x + offset + c);
      const auto wins = hn::Or(hn::Eq(value, largest), hn::IsNaN(value));
      float* sum = of_x + offset + c;
      step.write(hn::Add(step.read(sum), hn::IfThenElseZero(wins, unspent)), sum);
      unspent = hn::IfThenZeroElse(wins, unspent);
    }
  });
}

}  // namespace
}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();

AZL_EXPORT_KERNELS(BackwardKernels, {.moments = moments,
                                     .normalize_channels = normalize_channels,
                                     .sum_channel_gradients = sum_channel_gradients,
                                     .finish_channel_gradients = finish_channel_gradients,
                                     .activation_gradient = activation_gradient,
                                     .norm_gradient = norm_gradient,
                                     .softmax_gradient = softmax_gradient,
                                     .add_at_maxima = add_at_maxima})
