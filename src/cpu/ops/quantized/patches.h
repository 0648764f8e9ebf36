// The left operand of a convolution seen as a matrix product: a row for each output position, which
// holds the channels of one group under each tap of the window in turn.
#pragma once

#include <array>

#include "ops/convolution.h"
#include "runtime/kernel.h"

namespace azl::cpu {

class Patches {
 public:
  static constexpr int kAxes = 3;

  // Operand 0 of the call is a dense image of bytes, and operand 2 is what the padding holds.
  Patches(const Conv& conv, const KernelCall& call);

  // Whether the rows are the image's own pixels.
  bool is_image() const;

  // A kernels::GatherRows.
  void operator()(int64_t group, int64_t begin, int64_t end, uint8_t* target, int64_t stride) const;

 private:
  struct Axis {
    int64_t input = 1;
    int64_t output = 1;
    int64_t taps = 1;
    int64_t stride = 1;
    int64_t dilation = 1;
    int64_t before = 0;

    int64_t position(int64_t window, int64_t tap) const {
      return window * stride + tap * dilation - before;
    }
    bool holds(int64_t position) const { return position >= 0 && position < input; }
  };

  void copy(const uint8_t* source, int64_t size, uint8_t* target) const;
  void copy_windows(const uint8_t* source, int64_t count, uint8_t* target, int64_t stride) const;
  void gather_line(int64_t line, int64_t first, int64_t count, int64_t group, uint8_t* target,
                   int64_t stride) const;

  std::array<Axis, kAxes> axes_;
  const uint8_t* image_;
  const uint8_t* image_end_;
  int64_t channels_;
  int64_t group_channels_;
  uint8_t filler_;
};

}  // namespace azl::cpu
