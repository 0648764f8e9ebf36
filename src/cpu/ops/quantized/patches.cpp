#include "cpu/ops/quantized/patches.h"

#include <algorithm>
#include <cstring>

#include "kernels/integer_gemm.h"

namespace azl::cpu {

Patches::Patches(const Conv& conv, const KernelCall& call)
    : image_(call.input(0).as<const uint8_t>()),
      image_end_(image_ + call.input(0).count),
      channels_(call.input(0).dim(-1)),
      group_channels_(channels_ / conv.groups),
      filler_(*call.input(2).as<const uint8_t>()) {
  for (int i = 0; i < conv.window.rank(); ++i) {
    axes_[kAxes - conv.window.rank() + i] = {
        .input = call.input(0).dim(i + 1),
        .output = call.output().dim(i + 1),
        .taps = call.input(1).dim(i + 2),
        .stride = conv.window.axes[i].stride,
        .dilation = conv.window.axes[i].dilation,
        .before = call.parameter(i * Window::kParametersPerAxis + 1)};
  }
}

bool Patches::is_image() const {
  return std::all_of(axes_.begin(), axes_.end(), [](const Axis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.before == 0 && axis.input == axis.output;
  });
}

// Rows are written from left to right, so a short copy may run over.
inline void Patches::copy(const uint8_t* source, int64_t size, uint8_t* target) const {
  constexpr int64_t kShort = kernels::kGatherSlack / 2;
  if (size <= kShort && image_end_ - source >= kShort) {
    std::memcpy(target, source, kShort);
  } else {
    std::memcpy(target, source, size);
  }
}

// Successive windows of a line that meet no padding, and whose taps are adjacent.
void Patches::copy_windows(const uint8_t* source, int64_t count, uint8_t* target,
                           int64_t stride) const {
  constexpr int64_t kShort = kernels::kGatherSlack / 2;
  const int64_t size = axes_.back().taps * channels_;
  const int64_t step = axes_.back().stride * channels_;
  if (size <= kShort && image_end_ - source >= (count - 1) * step + kShort) {
    for (int64_t i = 0; i < count; ++i) std::memcpy(target + i * stride, source + i * step, kShort);
  } else {
    for (int64_t i = 0; i < count; ++i) copy(source + i * step, size, target + i * stride);
  }
}

// One line of the image under `count` windows from `first` on.
void Patches::gather_line(int64_t line, int64_t first, int64_t count, int64_t group,
                          uint8_t* target, int64_t stride) const {
  const Axis axis = axes_.back();
  const bool is_contiguous = axis.dilation == 1 && group_channels_ == channels_;
  const auto pixel = [&](int64_t x) {
    return image_ + (line * axis.input + x) * channels_ + group * group_channels_;
  };
  for (int64_t window = first; window < first + count; ++window, target += stride) {
    const int64_t start = axis.position(window, 0);
    if (is_contiguous && start >= 0 && start + axis.taps <= axis.input) {
      const int64_t inside = (axis.input - axis.taps - start) / axis.stride + 1;
      const int64_t windows = std::min(inside, first + count - window);
      copy_windows(pixel(start), windows, target, stride);
      window += windows - 1;
      target += (windows - 1) * stride;
      continue;
    }
    for (int64_t tap = 0; tap < axis.taps; ++tap) {
      const int64_t x = axis.position(window, tap);
      uint8_t* to = target + tap * group_channels_;
      if (axis.holds(x)) {
        copy(pixel(x), group_channels_, to);
      } else {
        std::memset(to, filler_, group_channels_);
      }
    }
  }
}

void Patches::operator()(int64_t group, int64_t begin, int64_t end, uint8_t* target,
                         int64_t stride) const {
  if (channels_ == 0) return;
  const auto& [planes, rows, columns] = axes_;
  const int64_t line_bytes = columns.taps * group_channels_;
  while (begin < end) {
    const int64_t column = begin % columns.output;
    const int64_t row = begin / columns.output % rows.output;
    const int64_t plane = begin / columns.output / rows.output % planes.output;
    const int64_t image = begin / columns.output / rows.output / planes.output;
    const int64_t count = std::min(end - begin, columns.output - column);
    for (int64_t tap = 0; tap < planes.taps * rows.taps; ++tap) {
      const int64_t z = planes.position(plane, tap / rows.taps);
      const int64_t y = rows.position(row, tap % rows.taps);
      uint8_t* to = target + tap * line_bytes;
      if (planes.holds(z) && rows.holds(y)) {
        gather_line((image * planes.input + z) * rows.input + y, column, count, group, to, stride);
      } else {
        for (int64_t i = 0; i < count; ++i) std::memset(to + i * stride, filler_, line_bytes);
      }
    }
    begin += count;
    target += count * stride;
  }
}

}  // namespace azl::cpu
