// Each routine makes a few passes over one row, which stays in the cache between them.
#include "kernels/normalize.h"

#include <algorithm>
#include <cmath>

#include "kernels/simd/columns.h"
#include "kernels/simd/row_steps.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {
namespace {

constexpr int64_t kMostShortRow = kLanes + kLanes / 2;

// A NaN may be lost here: it reaches every result through the sum.
HWY_INLINE Floats largest_of(const float* x, int64_t size) {
  Floats largest = splat(-kInfinity);
  for_vectors(size, [&](int64_t i, auto step) HWY_ATTR {
    largest = hn::Max(largest, step.padded(step.read(x + i), -kInfinity));
  });
  return hn::MaxOfLanes(FloatTag(), largest);
}

void softmax_row(const float* x, float* y, int64_t size) {
  const Floats largest = largest_of(x, size);
  const double sum = sum_over(size, [&](int64_t i, auto step) HWY_ATTR {
    const Floats weight = exp_nonpositive(hn::Sub(step.read(x + i), largest));
    step.write(weight, y + i);
    return weight;
  });
  const Floats scale = splat(static_cast<float>(1 / sum));
  for_vectors(size, [&](int64_t i, auto step)
                        HWY_ATTR { step.write(hn::Mul(step.read(y + i), scale), y + i); });
}

// The largest elements weigh 1 each and are counted apart, so that a sum just over 1 keeps its
// digits and the logarithm of a near certainty is not rounded to 0.
void log_softmax_row(const float* x, float* y, int64_t size) {
  const Floats largest = largest_of(x, size);
  int64_t ties = 0;
  const double rest = sum_over(size, [&](int64_t i, auto step) HWY_ATTR {
    const Floats shifted = step.padded(hn::Sub(step.read(x + i), largest), -kInfinity);
    const auto is_largest = hn::Eq(shifted, splat(0));
    ties += static_cast<int64_t>(hn::CountTrue(FloatTag(), is_largest));
    return hn::IfThenZeroElse(is_largest, exp_nonpositive(shifted));
  });
  const Floats log_sum =
      splat(static_cast<float>(std::log1p(rest + static_cast<double>(ties - 1))));
  for_vectors(size, [&](int64_t i, auto step) HWY_ATTR {
    step.write(hn::Sub(hn::Sub(step.read(x + i), largest), log_sum), y + i);
  });
}

// Each lane is a column of its own. The sum is compensated, as it is one chain of any length, and
// leaves out the first of the largest elements, for the same reason as above.
void softmax_columns(const float* x, float* y, int64_t columns, int64_t size, int64_t stride,
                     bool is_log) {
  for_vectors(columns, [=](int64_t column, auto step) HWY_ATTR {
    const int64_t end = column + size * stride;
    Floats largest = splat(-kInfinity);
    for (int64_t i = column; i < end; i += stride) largest = hn::Max(largest, step.read(x + i));
    Floats rest = splat(0);
    Floats excess = splat(0);
    auto has_met_largest = hn::FirstN(FloatTag(), 0);
    for (int64_t i = column; i < end; i += stride) {
      const Floats shifted = hn::Sub(step.read(x + i), largest);
      const Floats weight = exp_nonpositive(shifted);
      step.write(is_log ? shifted : weight, y + i);
      const auto is_left_out = hn::AndNot(has_met_largest, hn::Eq(shifted, splat(0)));
      has_met_largest = hn::Or(has_met_largest, is_left_out);
      const Floats term = hn::Sub(hn::IfThenZeroElse(is_left_out, weight), excess);
      const Floats next = hn::Add(rest, term);
      excess = hn::Sub(hn::Sub(next, rest), term);
      rest = next;
    }
    const Floats finish = is_log ? log1p(rest) : hn::Div(splat(1), hn::Add(rest, splat(1)));
    for (int64_t i = column; i < end; i += stride) {
      const Floats value = step.read(y + i);
      step.write(is_log ? hn::Sub(value, finish) : hn::Mul(value, finish), y + i);
    }
  });
}

// Short rows are turned into columns, a vector of them at a time. Spare lanes repeat the last row.
void softmax_short_rows(const float* x, float* y, int64_t rows, int64_t size, bool is_log) {
  HWY_ALIGN float buffer[kMostShortRow * kLanes];
  float* columns = buffer;
  for (int64_t first = 0; first < rows; first += kLanes) {
    const float* sources[kLanes];
    float* targets[kLanes];
    for (int i = 0; i < kLanes; ++i) {
      const int64_t offset = std::min(first + i, rows - 1) * size;
      sources[i] = x + offset;
      targets[i] = y + offset;
    }
    read_columns(sources, size, 1,
                 [=](int64_t i, Floats values) HWY_ATTR { store(values, columns + i * kLanes); });
    softmax_columns(columns, columns, kLanes, size, kLanes, is_log);
    write_columns(targets, size, [=](int64_t i) HWY_ATTR { return load(columns + i * kLanes); });
  }
}

void softmax_rows(const float* x, float* y, int64_t rows, int64_t size, bool is_log) {
  if (size <= kMostShortRow) return softmax_short_rows(x, y, rows, size, is_log);
  const auto apply = is_log ? log_softmax_row : softmax_row;
  for (int64_t row = 0; row < rows; ++row) apply(x + row * size, y + row * size, size);
}

// Adds the residual, if any, leaving the sum in `target`, and finds the mean in the same pass.
HWY_INLINE float mean_of(const float* x, const float* residual, float* target, int64_t size) {
  const double sum = sum_over(size, [&](int64_t i, auto step) HWY_ATTR {
    if (residual == nullptr) return step.read(x + i);
    const Floats value = hn::Add(step.read(x + i), step.read(residual + i));
    step.write(value, target + i);
    return value;
  });
  return static_cast<float>(sum / static_cast<double>(size));
}

void norm(const NormRows& p) {
  const int64_t size = p.size;
  const float* gain = p.gain;
  const float* bias = p.bias;
  for (int64_t offset = 0; offset < p.rows * size; offset += size) {
    const float* x = p.x + offset;
    float* y = p.y + offset;
    Floats mean = splat(0);
    if (p.residual != nullptr) {
      float* sum = p.sum != nullptr ? p.sum + offset : y;
      const float mean_of_sum = mean_of(x, p.residual + offset, sum, size);
      if (p.centre) mean = splat(mean_of_sum);
      x = sum;
    } else if (p.centre) {
      mean = splat(mean_of(x, nullptr, nullptr, size));
    }
    const double squares = sum_over(size, [&](int64_t i, auto step) HWY_ATTR {
      const Floats centred = hn::Sub(step.read(x + i), mean);
      return hn::Mul(centred, centred);
    });
    const auto variance = static_cast<float>(squares / static_cast<double>(size));
    const Floats scale = splat(1 / std::sqrt(variance + p.epsilon));
    for_vectors(size, [&](int64_t i, auto step) HWY_ATTR {
      Floats value = hn::Mul(hn::Sub(step.read(x + i), mean), scale);
      if (gain != nullptr) value = hn::Mul(value, step.read(gain + i));
      if (bias != nullptr) value = hn::Add(value, step.read(bias + i));
      step.write(value, y + i);
    });
  }
}

void rotate_halves(const float* x, const float* cos, const float* sin, float* y, int64_t half) {
  for_vectors(half, [=](int64_t i, auto step) HWY_ATTR {
    const int64_t j = i + half;
    const Floats a = step.read(x + i);
    const Floats b = step.read(x + j);
    step.write(hn::Sub(hn::Mul(a, step.read(cos + i)), hn::Mul(b, step.read(sin + i))), y + i);
    step.write(hn::Add(hn::Mul(b, step.read(cos + j)), hn::Mul(a, step.read(sin + j))), y + j);
  });
}

void rotate_neighbours(const float* x, const float* cos, const float* sin, float* y, int64_t size) {
#if HWY_TARGET == HWY_SCALAR
  for (int64_t i = 0; i < size; i += 2) rotate_halves(x + i, cos + i, sin + i, y + i, 1);
#else
  for_vectors(size, [=](int64_t i, auto step) HWY_ATTR {
    const Floats pairs = step.read(x + i);
    const Floats swapped = hn::Reverse2(FloatTag(), pairs);
    const Floats turned = hn::OddEven(swapped, hn::Neg(swapped));
    step.write(hn::Add(hn::Mul(pairs, step.read(cos + i)), hn::Mul(turned, step.read(sin + i))),
               y + i);
  });
#endif
}

void rotate(const float* x, const float* cos, const float* sin, float* y, int64_t size,
            bool interleaved) {
  if (interleaved) {
    rotate_neighbours(x, cos, sin, y, size);
  } else {
    rotate_halves(x, cos, sin, y, size / 2);
  }
}

}  // namespace
}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();

AZL_EXPORT_KERNELS(NormalizeKernels, {.softmax_rows = softmax_rows,
                                      .softmax_columns = softmax_columns,
                                      .norm = norm,
                                      .rotate = rotate})
