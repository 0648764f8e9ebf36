// The gradient of a filter is a matrix product whose depth is the pixels. Both operands already
// have a row for each step of that depth, so neither is transposed: a tile broadcasts from the
// output's gradient and loads vectors from the patches. Slices of both are first gathered into
// compact buffers, which stay in the second-level cache whatever the images' strides.
//
// A depthwise filter has no product to speak of: vectors run along the channels, and a row of taps
// stays in registers while a row of pixels goes by.
#include "kernels/filter_gradient.h"

#include <algorithm>
#include <vector>

#include "base/memory.h"
#include "kernels/simd/row_steps.h"
#include "kernels/simd/tile.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {
namespace {

constexpr int64_t kMostSlicePixels = 128;
constexpr int kMostTapsInRegisters = 5;

using Coordinates = std::array<int64_t, kConvAxes>;

HWY_INLINE void copy_floats(const float* source, int64_t count, float* target) {
  for_vectors(
      count, [=](int64_t i, auto step) HWY_ATTR { step.write(step.read(source + i), target + i); });
}

// Adjacent columns of a block that are also adjacent in the image.
struct Run {
  int64_t column;
  int64_t count;
  int64_t offset;     // From the window's corner, in the image.
  Coordinates reach;  // The same, along each axis.
};

std::vector<Run> runs_of(const FilterGradient& problem, const FilterBlock& block) {
  const FilterShape& shape = problem.shape;
  std::vector<Run> runs;
  for (int64_t column = 0; column < block.columns; column += runs.back().count) {
    const int64_t input = (block.column + column) % shape.inputs;
    const int64_t adjacent = problem.from.channel_stride == 1 ? shape.inputs - input : 1;
    Run run{column,
            std::min(adjacent, block.columns - column),
            (block.group * shape.inputs + input) * problem.from.channel_stride,
            {}};
    int64_t tap = (block.column + column) / shape.inputs;
    for (int axis = kConvAxes - 1; axis >= 0; tap /= shape.axes[axis--].size) {
      run.reach[axis] = tap % shape.axes[axis].size * shape.axes[axis].dilation;
      run.offset += run.reach[axis] * problem.from.axes[axis].stride;
    }
    runs.push_back(run);
  }
  return runs;
}

// The window of one output pixel after another.
class WindowCursor {
 public:
  WindowCursor(const FilterGradient& problem, int64_t pixel) : problem_(&problem) {
    for (int axis = kConvAxes - 1; axis >= 0; pixel /= problem.to.axes[axis--].size) {
      position_[axis] = pixel % problem.to.axes[axis].size;
    }
    image_ = pixel;
  }

  void advance() {
    for (int axis = kConvAxes - 1; axis >= 0; --axis) {
      if (++position_[axis] < problem_->to.axes[axis].size) return;
      position_[axis] = 0;
    }
    ++image_;
  }

  int64_t start(int axis) const {
    return position_[axis] * problem_->shape.axes[axis].stride - problem_->padding[axis];
  }

  // Of the corner, which may lie outside the image.
  int64_t offset() const {
    int64_t offset = image_ * problem_->from.batch.stride;
    for (int axis = 0; axis < kConvAxes; ++axis) {
      offset += start(axis) * problem_->from.axes[axis].stride;
    }
    return offset;
  }

  bool reaches(int axis, int64_t distance) const {
    return start(axis) + distance >= 0 && start(axis) + distance < problem_->from.axes[axis].size;
  }

  bool reaches(const Coordinates& reach) const {
    return reaches(0, reach[0]) && reaches(1, reach[1]) && reaches(2, reach[2]);
  }

 private:
  const FilterGradient* problem_;
  Coordinates position_ = {};
  int64_t image_ = 0;
};

void gather_patches(const FilterGradient& problem, const std::vector<Run>& runs, int64_t first,
                    int64_t pixels, float* target, int64_t stride) {
  const auto& axes = problem.shape.axes;
  const Coordinates farthest = {axes[0].extent() - 1, axes[1].extent() - 1, axes[2].extent() - 1};
  WindowCursor window(problem, first);
  for (int64_t i = 0; i < pixels; ++i, window.advance(), target += stride) {
    const int64_t corner = window.offset();
    const bool is_inside = window.reaches({0, 0, 0}) && window.reaches(farthest);
    for (const Run& run : runs) {
      if (!is_inside && !window.reaches(run.reach)) {
        std::fill_n(target + run.column, run.count, 0.0F);
      } else if (run.count == 1) {
        target[run.column] = problem.image[corner + run.offset];
      } else {
        copy_floats(problem.image + (corner + run.offset), run.count, target + run.column);
      }
    }
  }
}

// Some pixels of both operands, with a row for each pixel.
struct Slice {
  const float* left;
  int64_t left_stride;
  const float* right;
  int64_t right_stride;
  int64_t pixels;
  bool is_first;
};

template <int kVectors>
HWY_NOINLINE void add_panel(const Slice& slice, const FilterBlock& block, int64_t column) {
  for (int64_t row = 0; row < block.rows; row += kTileRows) {
    float* sums = block.sums + row * block.sums_stride + column;
    Tile<kTileRows, kVectors> tile;
    if (slice.is_first) {
      tile.clear();
    } else {
      tile.load(sums, block.sums_stride);
    }
    const float* left[kTileRows];
    AZL_UNROLL for (int i = 0; i < kTileRows; ++i) {
      left[i] = slice.left + std::min(row + i, block.rows - 1);
    }
    for (int64_t k = 0; k < slice.pixels; ++k) {
      tile.step(left, k * slice.left_stride, slice.right + k * slice.right_stride + column);
    }
    tile.store(sums, block.sums_stride);
  }
}

// Whether the patches are the image's own rows, in whole vectors.
bool are_patches_in_place(const FilterGradient& problem, const FilterBlock& block) {
  const ImageLayout& from = problem.from;
  int64_t stride = block.columns;
  for (int axis = kConvAxes - 1; axis >= 0; stride *= from.axes[axis--].size) {
    const bool is_dense = from.axes[axis].size == 1 || from.axes[axis].stride == stride;
    if (!is_dense || problem.shape.axes[axis] != FilterAxis() || problem.padding[axis] != 0 ||
        from.axes[axis].size != problem.to.axes[axis].size) {
      return false;
    }
  }
  return block.columns == problem.shape.groups * problem.shape.inputs &&
         block.columns % kLanes == 0 && from.channel_stride == 1 &&
         (from.batch.size == 1 || from.batch.stride == stride);
}

void sum_block(const FilterGradient& problem, const FilterBlock& block) {
  const int64_t outputs = problem.shape.groups * problem.shape.outputs;
  const int64_t vectors = ceil_div(block.columns, kLanes);
  const bool is_left_in_place = block.rows == outputs;
  const bool is_right_in_place = are_patches_in_place(problem, block);
  // An odd number of vectors keeps the rows out of one another's cache sets.
  const int64_t right_stride = is_right_in_place ? block.columns : (vectors | 1) * kLanes;
  const Scratch left(kMostSlicePixels * block.rows * sizeof(float));
  const Scratch right(kMostSlicePixels * right_stride * sizeof(float));
  const std::vector<Run> runs = runs_of(problem, block);

  const int64_t total = block.end_pixel - block.first_pixel;
  const int64_t depth = ceil_div(total, ceil_div(total, kMostSlicePixels));
  for (int64_t i = 0; i < depth && !is_right_in_place; ++i) {
    store(splat(0), right.as<float>() + i * right_stride + (vectors - 1) * kLanes);
  }
  for (int64_t first = block.first_pixel; first < block.end_pixel; first += depth) {
    const float* gradient =
        problem.gradient + first * outputs + block.group * problem.shape.outputs + block.row;
    const Slice slice = {
        .left = is_left_in_place ? gradient : left.as<float>(),
        .left_stride = block.rows,
        .right = is_right_in_place ? problem.image + first * right_stride : right.as<float>(),
        .right_stride = right_stride,
        .pixels = std::min(depth, block.end_pixel - first),
        .is_first = first == block.first_pixel};
    for (int64_t i = 0; i < slice.pixels && !is_left_in_place; ++i) {
      copy_floats(gradient + i * outputs, block.rows, left.as<float>() + i * block.rows);
    }
    if (!is_right_in_place) {
      gather_patches(problem, runs, first, slice.pixels, right.as<float>(), right_stride);
    }
    // Panels of about one width, as a very narrow one would wait for its loads.
    for (int64_t done = 0, panels = ceil_div(vectors, kTileVectors); panels > 0; --panels) {
      const int64_t count = ceil_div(vectors - done, panels);
      with_count<kTileVectors>(count, [&](auto width) HWY_ATTR {
        add_panel<decltype(width)::value>(slice, block, done * kLanes);
      });
      done += count;
    }
  }
}

// ---- Depthwise ----

// A row of output pixels, and the row of the image that some taps of one row of the filter read.
struct Line {
  const float* gradient;
  int64_t pixels;
  int64_t channels;
  const float* image;
  ImageAxis axis;
  FilterAxis filter;
  int64_t start;  // The position that the first tap covers for the first pixel.
  float* sums;
};

template <int kTaps>
HWY_NOINLINE void add_line(const Line& given) {
  const Line line = given;  // A copy that no store can alias.
  const int64_t stride = line.filter.stride;
  const int64_t dilation = line.filter.dilation;
  // From `first` to `last`, no tap falls on the padding.
  const int64_t room = line.axis.size - line.start - (kTaps - 1) * dilation;
  const int64_t first = std::min(ceil_div(std::max<int64_t>(-line.start, 0), stride), line.pixels);
  const int64_t last = std::clamp(ceil_div(std::max<int64_t>(room, 0), stride), first, line.pixels);
  for_vectors(line.channels, [&](int64_t c, auto step) HWY_ATTR {
    Floats sums[kTaps];
    AZL_UNROLL for (int k = 0; k < kTaps; ++k) sums[k] =
        step.read(line.sums + k * line.channels + c);
    for (int64_t i = 0; i < line.pixels; ++i) {
      const Floats g = step.read(line.gradient + i * line.channels + c);
      const int64_t position = line.start + i * stride;
      if (i >= first && i < last) {
        const float* x = line.image + position * line.axis.stride + c;
        AZL_UNROLL for (int k = 0; k < kTaps; ++k) {
          sums[k] = hn::MulAdd(g, step.read(x + k * dilation * line.axis.stride), sums[k]);
        }
        continue;
      }
      AZL_UNROLL for (int k = 0; k < kTaps; ++k) {
        const int64_t at = position + k * dilation;
        if (at < 0 || at >= line.axis.size) continue;
        sums[k] = hn::MulAdd(g, step.read(line.image + at * line.axis.stride + c), sums[k]);
      }
    }
    AZL_UNROLL for (int k = 0; k < kTaps; ++k)
        step.write(sums[k], line.sums + k * line.channels + c);
  });
}

void add_filter_row(Line line) {
  for (int64_t left = line.filter.size;; left -= kMostTapsInRegisters) {
    with_count<kMostTapsInRegisters>(
        left, [&](auto taps) HWY_ATTR { add_line<decltype(taps)::value>(line); });
    if (left <= kMostTapsInRegisters) return;
    line.start += kMostTapsInRegisters * line.filter.dilation;
    line.sums += kMostTapsInRegisters * line.channels;
  }
}

void sum_depthwise(const FilterGradient& problem, int64_t begin, int64_t end, float* sums) {
  const int64_t channels = problem.shape.groups;
  const int64_t width = problem.to.axes[2].size;
  const auto& filter = problem.shape.axes;
  const auto& image = problem.from.axes;
  std::fill_n(sums, problem.shape.taps() * channels, 0.0F);
  for (int64_t line = begin; line < end; ++line) {
    const WindowCursor window(problem, line * width);
    const int64_t corner = window.offset() - window.start(2) * image[2].stride;
    for (int64_t row = 0; row < filter[0].size * filter[1].size; ++row) {
      const int64_t z = row / filter[1].size * filter[0].dilation;
      const int64_t y = row % filter[1].size * filter[1].dilation;
      if (!window.reaches(0, z) || !window.reaches(1, y)) continue;
      add_filter_row({.gradient = problem.gradient + line * width * channels,
                      .pixels = width,
                      .channels = channels,
                      .image = problem.image + (corner + z * image[0].stride + y * image[1].stride),
                      .axis = image[2],
                      .filter = filter[2],
                      .start = window.start(2),
                      .sums = sums + row * filter[2].size * channels});
    }
  }
}

void add_parts(const float* first, int64_t parts, int64_t stride, int64_t size, float* total) {
  for_vectors(size, [=](int64_t i, auto step) HWY_ATTR {
    Floats sum = step.read(first + i);
    for (int64_t part = 1; part < parts; ++part) {
      sum = hn::Add(sum, step.read(first + part * stride + i));
    }
    step.write(sum, total + i);
  });
}

}  // namespace
}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();

AZL_EXPORT_KERNELS(FilterGradientKernels, {.lanes = kLanes,
                                           .tile_rows = kTileRows,
                                           .sum_block = sum_block,
                                           .sum_depthwise = sum_depthwise,
                                           .add_parts = add_parts})
