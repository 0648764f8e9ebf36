// Float32 convolutions and transposed convolutions of channels-last images, in up to three axes.
//
// An object borrows packed weights. It picks an algorithm from the shapes alone, and may be run
// from many threads at once. Taps that fall on padding may be skipped, so where a weight is not
// finite, it is not specified whether its product with the padding makes a NaN.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/integers.h"
#include "base/threads.h"
#include "kernels/epilogue.h"
#include "kernels/quantize.h"
#include "tensor/dtype.h"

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

  bool is_pointwise() const { return groups == 1 && axes == std::array<FilterAxis, kConvAxes>(); }

  bool is_depthwise() const { return groups > 1 && inputs == 1 && outputs == 1; }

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

// Some adjacent channels of every pixel of a batch.
struct InputPart {
  const float* data;
  int64_t pixel_stride;
  int64_t channels;
};

// The input of a pointwise convolution, made a block at a time from parts that lie side by side:
//
//   x = activation((parts - centre[channel]) * scale[image, channel] + shift[channel])
//
// A null pointer leaves its term out.
struct Prologue {
  std::span<const InputPart> parts;
  const float* centre = nullptr;
  const float* scale = nullptr;
  const float* shift = nullptr;
  int64_t scale_image_stride = 0;
  int64_t image_pixels = 1;
  Activation activation;
};

// The output's channels are adjacent. It does not overlap the input, nor the residual (but see
// `may_overwrite_residual`). The residual is laid out as the output is:
// `epilogue.residual_row_stride` is not read.
struct ConvProblem {
  const float* input = nullptr;
  ImageLayout from;
  float* output = nullptr;
  ImageLayout to;

  // Before each axis; a negative amount crops. The output's size implies the padding after it.
  std::array<int64_t, kConvAxes> padding = {};
  Epilogue epilogue;

  // Stands for `input`. The filter is pointwise with one group, and both layouts are dense.
  const Prologue* prologue = nullptr;
};

// Weights in float32, or where `suits_narrow_weights` in float16 or bfloat16.
struct FilterData {
  FilterData(const float* data = nullptr) : data(data) {}  // NOLINT(google-explicit-constructor)
  FilterData(const void* data, DType dtype) : data(data), dtype(dtype) {}

  int64_t element_size() const { return dtype == DType::kFloat32 ? 4 : 2; }

  FilterData at(int64_t offset) const {
    return {static_cast<const std::byte*>(data) + offset * element_size(), dtype};
  }

  const void* data;
  DType dtype = DType::kFloat32;
};

// Whether such a filter may be packed and run in 16 bits, and is fast if it is.
bool suits_narrow_weights(const FilterShape& shape);

// Whether the output of a Convolution may be its residual.
bool may_overwrite_residual(const FilterShape& shape);

// Weights in any order: the one for a group, an output, an input and a tap (in row-major order) is
// at the sum of their offsets.
struct WeightView {
  FilterData data;
  int64_t group_stride = 0;
  int64_t output_stride = 0;
  int64_t input_stride = 0;
  Ints tap_offsets;
};

class Convolution {
 public:
  // In elements, which have the type of the weights. The packed form depends on the instruction
  // set.
  static int64_t packed_size(const FilterShape& shape);

  // `weights` is [groups * outputs, inputs, taps...].
  static void pack(const FilterShape& shape, FilterData weights, void* packed,
                   const Threads& threads);
  static void pack(const FilterShape& shape, const WeightView& weights, void* packed,
                   const Threads& threads);

  Convolution(const FilterShape& shape, FilterData packed);
  Convolution(Convolution&&) noexcept;
  ~Convolution();

  const FilterShape& shape() const;

  void run(const ConvProblem& problem, const Threads& threads) const;

  // A pointwise convolution can be cut into slices of so many output channels; 0 for any other.
  int64_t slice_width() const;

  // The `count` output channels from `first`, on one thread: a slice, or for a depthwise
  // convolution at least a vector of channels. The output, and a depthwise input, begin at channel
  // `first`.
  void run_slice(ConvProblem problem, int64_t first, int64_t count) const;

 private:
  struct Filters;
  std::unique_ptr<Filters> filters_;
};

// Between two stages the layouts give only sizes, and there are no pointers and no residual.
struct ChainStage {
  const Convolution* convolution = nullptr;
  ConvProblem problem;
};

constexpr int kMostChainStages = 3;

// Runs convolutions that each feed the next, so that what lies between them stays in the cache. For
// the bits not to depend on the threads, each is pointwise or grouped, or `reads_any_layout`.
void run_chain(std::span<const ChainStage> stages, const Threads& threads);

// The two ends of a depthwise convolution from 8-bit codes to 8-bit codes.
struct DepthwiseCodes {
  static constexpr int64_t kFewestChannels = 16;

  const uint8_t* input;
  ByteCoding from;
  uint8_t* output;
  Requantization to;
};

// With sums of weights times (code - from.zero), the result is (sum + bias) * scale steps of `to`.
// The rest of the epilogue, and the problem's own input and output, are not used.
void convolve_codes(const FilterShape& shape, const float* packed, const ConvProblem& problem,
                    const DepthwiseCodes& codes, const Threads& threads);

// Gives every output the epilogue of a sum with no terms. The input is not read.
void finish_empty_sums(int64_t channels, ConvProblem problem, const Threads& threads);

// Output position `o` receives input `i` through tap `k` where
// o + padding = i * stride + k * dilation.
class TransposedConvolution {
 public:
  static int64_t packed_size(const FilterShape& shape);

  // `weights` is [groups * inputs, outputs, taps...].
  static void pack(const FilterShape& shape, FilterData weights, void* packed,
                   const Threads& threads);

  TransposedConvolution(const FilterShape& shape, FilterData packed);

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
