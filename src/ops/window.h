// The geometry of a sliding window, for convolutions, pools and their transposes.
//
// Tap `k` of window `o` covers the input position o * stride + k * dilation - before.
#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

namespace azl {

// No stride, dilation or declared padding is larger, so positions cannot overflow.
constexpr int64_t kMostWindowStep = (int64_t{1} << 31) - 1;

struct WindowAxis {
  Dim size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  Dim before = 0;
  Dim after = 0;

  Dim extent() const { return (size - 1) * dilation + 1; }
  bool operator==(const WindowAxis&) const = default;
};

struct Window {
  // How many windows an axis has.
  enum class Count : uint8_t {
    kFitting,      // Those that lie within the padded input.
    kOverhanging,  // Also a last, partial one, unless it would begin after the input (ceil_mode).
    kSame,         // One for each stride of the input. As kFitting, with a simpler expression.
  };

  std::vector<WindowAxis> axes;
  Count count = Count::kFitting;

  int rank() const { return static_cast<int>(axes.size()); }

  // For shape rules. Both take and give spatial sizes alone, and validate the window.
  Shape output_sizes(Graph& graph, DimSpan input) const;

  // The sizes that the windows of `input` cover between them, less the padding, which may be
  // negative here.
  Shape transposed_sizes(Graph& graph, DimSpan input) const;

  // Sets the padding that makes `output_sizes` the input's sizes over the strides, rounded up. An
  // odd element goes after (SAME_UPPER) or before (SAME_LOWER).
  void pad_to_same(DimSpan input, bool odd_after);

  // Sets the padding that makes `transposed_sizes` give `output`. `extra` (output_padding) counts
  // as covered.
  void pad_transposed_to(DimSpan input, DimSpan output, IntSpan extra, bool odd_after);

  // For an operator's `parameters()`: size, before and after for each axis in turn.
  static constexpr int kParametersPerAxis = 3;
  Shape parameters() const;

  bool operator==(const Window&) const = default;
};

// "3x3 stride [2,2] padding [1,1] [1,1]"
std::string to_string(const Window& window);

// The sizes between the first axis and the last, and those after the first two.
DimSpan spatial_sizes_channels_last(Value x);
DimSpan spatial_sizes_channels_first(Value x);

}  // namespace azl
