// Float32 convolutions and transposed convolutions of channels-last images, in up to three axes.
//
// An object borrows packed weights. It picks an algorithm from the shapes alone, and may be run
// from many threads at once. Taps that fall on padding may be skipped, so where a weight is not
// finite, it is not specified whether its product with the padding makes a NaN.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/integers.h"
#include "base/threads.h"
#include "kernels/epilogue.h"

namespace azl::kernels {

// A convolution in fewer axes leaves the leading ones at their defaults.
constexpr int kConvAxes = 3;

struct FilterAxis {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;

  int64_t extent() const { return (size - 1) * dilation + 1; }
  bool operator==(const FilterAxis&) const = default;
};

struct FilterShape {
  int64_t groups = 1;
  int64_t inputs = 1;  // Channels of one group.
  int64_t outputs = 1;
  std::array<FilterAxis, kConvAxes> axes;

  int64_t taps() const { return axes[0].size * axes[1].size * axes[2].size; }

  // The number of terms in each result.
  int64_t depth() const { return taps() * inputs; }

  // Whether the channels of the input may have any stride. This holds for a network's first layer.
  bool reads_any_layout() const { return groups == 1 && inputs <= 4; }
};

// Strides are in elements.
struct ImageAxis {
  int64_t size = 1;
  int64_t stride = 0;
};

struct ImageLayout {
  ImageAxis batch;
  std::array<ImageAxis, kConvAxes> axes;
  int64_t channel_stride = 1;

  static ImageLayout dense(int64_t batch, std::array<int64_t, kConvAxes> sizes, int64_t channels);

  int64_t pixels() const { return batch.size * axes[0].size * axes[1].size * axes[2].size; }
};

// The output overlaps neither the input nor the residual, and its channels are adjacent. The
// residual is laid out as the output is: `epilogue.residual_row_stride` is not read.
struct ConvProblem {
  const float* input = nullptr;
  ImageLayout from;
  float* output = nullptr;
  ImageLayout to;

  // Before each axis; a negative amount crops. The output's size implies the padding after it.
  std::array<int64_t, kConvAxes> padding = {};
  Epilogue epilogue;
};

// Weights in any order: the one for a group, an output, an input and a tap (in row-major order) is
// at the sum of their offsets.
struct WeightView {
  const float* data = nullptr;
  int64_t group_stride = 0;
  int64_t output_stride = 0;
  int64_t input_stride = 0;
  Ints tap_offsets;
};

class Convolution {
 public:
  // In floats. The packed form depends on the instruction set.
  static int64_t packed_size(const FilterShape& shape);

  // `weights` is [groups * outputs, inputs, taps...].
  static void pack(const FilterShape& shape, const float* weights, float* packed,
                   const Threads& threads);
  static void pack(const FilterShape& shape, const WeightView& weights, float* packed,
                   const Threads& threads);

  Convolution(const FilterShape& shape, const float* packed);
  Convolution(Convolution&&) noexcept;
  ~Convolution();

  const FilterShape& shape() const;

  void run(const ConvProblem& problem, const Threads& threads) const;

 private:
  struct Filters;
  std::unique_ptr<Filters> filters_;
};

// Gives every output the epilogue of a sum with no terms. The input is not read.
void finish_empty_sums(int64_t channels, ConvProblem problem, const Threads& threads);

// Output position `o` receives input `i` through tap `k` where
// o + padding = i * stride + k * dilation.
class TransposedConvolution {
 public:
  static int64_t packed_size(const FilterShape& shape);

  // `weights` is [groups * inputs, outputs, taps...].
  static void pack(const FilterShape& shape, const float* weights, float* packed,
                   const Threads& threads);

  TransposedConvolution(const FilterShape& shape, const float* packed);

  void run(const ConvProblem& problem, const Threads& threads) const;

 private:
  // The taps that reach the outputs whose padded position leaves this remainder by the stride.
  struct PhaseAxis {
    int64_t remainder;
    int64_t reach;  // How many inputs the first of the taps lies behind the quotient.
  };
  struct Phase {
    std::array<PhaseAxis, kConvAxes> axes;
    Convolution convolution;
  };

  ConvProblem part_for(const Phase& phase, const ConvProblem& problem) const;

  FilterShape shape_;
  std::vector<Phase> phases_;
  bool has_gaps_ = false;  // Whether there are remainders that no tap reaches.
};

}  // namespace azl::kernels
