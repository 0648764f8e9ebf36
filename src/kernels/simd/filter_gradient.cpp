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

// The pixels of a row of the output for which a tap falls inside the image.
struct Span {
  int64_t begin;
  int64_t end;
};

// `start` is the position that the tap covers for the first pixel.
Span pixels_inside(int64_t start, int64_t stride, int64_t size, int64_t pixels) {
  const auto pixels_below = [&](int64_t limit) {
    return std::min(ceil_div(std::max<int64_t>(limit - start, 0), stride), pixels);
  };
  return {pixels_below(0), pixels_below(size)};
}

// The window of the first pixel in a row of the output.
class RowWindow {
 public:
  RowWindow(const FilterGradient& problem, int64_t row) : image_(&problem.from) {
    const int64_t rows = problem.to.axes[1].size;
    const int64_t planes = problem.to.axes[0].size;
    const Coordinates position = {row / rows % planes, row % rows, 0};
    offset_ = row / rows / planes * problem.from.batch.stride;
    for (int axis = 0; axis < kConvAxes; ++axis) {
      start_[axis] = position[axis] * problem.shape.axes[axis].stride - problem.padding[axis];
      offset_ += start_[axis] * problem.from.axes[axis].stride;
    }
  }

  // Of the corner, which may lie outside the image.
  int64_t offset() const { return offset_; }

  // Whether the image has the row that lies so far from the corner along the first two axes.
  bool reaches(int64_t z, int64_t y) const { return reaches_along(0, z) && reaches_along(1, y); }

 private:
  bool reaches_along(int axis, int64_t distance) const {
    return start_[axis] + distance >= 0 && start_[axis] + distance < image_->axes[axis].size;
  }

  const ImageLayout* image_;
  Coordinates start_ = {};
  int64_t offset_ = 0;
};

// Adjacent columns of a block that are also adjacent in the image.
struct Run {
  int64_t column;
  int64_t count;
  int64_t offset;     // From the window's corner, in the image.
  Coordinates reach;  // The same, along each axis.
  Span inside;
};

std::vector<Run> runs_of(const FilterGradient& problem, const FilterBlock& block) {
  const FilterShape& shape = problem.shape;
  std::vector<Run> runs;
  for (int64_t column = 0; column < block.columns; column += runs.back().count) {
    const int64_t input = (block.column + column) % shape.inputs;
    const int64_t adjacent = problem.from.channel_stride == 1 ? shape.inputs - input : 1;
    Run run{.column = column,
            .count = std::min(adjacent, block.columns - column),
            .offset = (block.group * shape.inputs + input) * problem.from.channel_stride};
    int64_t tap = (block.column + column) / shape.inputs;
    for (int axis = kConvAxes - 1; axis >= 0; tap /= shape.axes[axis--].size) {
      run.reach[axis] = tap % shape.axes[axis].size * shape.axes[axis].dilation;
      run.offset += run.reach[axis] * problem.from.axes[axis].stride;
    }
    run.inside = pixels_inside(run.reach[2] - problem.padding[2], shape.axes[2].stride,
                               problem.from.axes[2].size, problem.to.axes[2].size);
    runs.push_back(run);
  }
  return runs;
}

// Writes a row of `target` for each of some pixels of one row of the output.
void gather_patches(const FilterGradient& problem, const std::vector<Run>& runs, int64_t row,
                    Span pixels, float* target, int64_t stride) {
  const RowWindow window(problem, row);
  const int64_t step = problem.shape.axes[2].stride * problem.from.axes[2].stride;
  for (const Run& run : runs) {
    const int64_t begin = std::clamp(run.inside.begin, pixels.begin, pixels.end);
    const int64_t end = window.reaches(run.reach[0], run.reach[1])
                            ? std::clamp(run.inside.end, begin, pixels.end)
                            : begin;
    const int64_t offset = window.offset() + run.offset;
    const auto place = [&](int64_t i) { return target + (i - pixels.begin) * stride + run.column; };
    for (int64_t i = pixels.begin; i < begin; ++i) std::fill_n(place(i), run.count, 0.0F);
    for (int64_t i = end; i < pixels.end; ++i) std::fill_n(place(i), run.count, 0.0F);
    if (run.count == 1) {
      for (int64_t i = begin; i < end; ++i) *place(i) = problem.image[offset + i * step];
      continue;
    }
    for (int64_t i = begin; i < end; ++i) {
      copy_floats(problem.image + (offset + i * step), run.count, place(i));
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

// In panels of about one width, as a very narrow one would wait for its loads.
void add_slice(const Slice& slice, const FilterBlock& block) {
  const int64_t vectors = ceil_div(block.columns, kLanes);
  for (int64_t done = 0, panels = ceil_div(vectors, kTileVectors); panels > 0; --panels) {
    const int64_t count = ceil_div(vectors - done, panels);
    with_count<kTileVectors>(count, [&](auto width) HWY_ATTR {
      add_panel<decltype(width)::value>(slice, block, done * kLanes);
    });
    done += count;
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
  const int64_t row_size = problem.to.axes[2].size;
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
    for (int64_t i = 0; i < slice.pixels && !is_right_in_place;) {
      const int64_t x = (first + i) % row_size;
      const Span pixels = {x, std::min(row_size, x + slice.pixels - i)};
      gather_patches(problem, runs, (first + i) / row_size, pixels,
                     right.as<float>() + i * right_stride, right_stride);
      i += pixels.end - x;
    }
    add_slice(slice, block);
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
  const Span whole =
      pixels_inside(line.start, stride, line.axis.size - (kTaps - 1) * dilation, line.pixels);
  for_vectors(line.channels, [&](int64_t c, auto step) HWY_ATTR {
    Floats sums[kTaps];
    AZL_UNROLL for (int k = 0; k < kTaps; ++k) sums[k] =
        step.read(line.sums + k * line.channels + c);
    for (int64_t i = 0; i < line.pixels; ++i) {
      const Floats g = step.read(line.gradient + i * line.channels + c);
      const int64_t position = line.start + i * stride;
      if (i >= whole.begin && i < whole.end) {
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
    const RowWindow window(problem, line);
    const int64_t corner = window.offset() + problem.padding[2] * image[2].stride;
    for (int64_t row = 0; row < filter[0].size * filter[1].size; ++row) {
      const int64_t z = row / filter[1].size * filter[0].dilation;
      const int64_t y = row % filter[1].size * filter[1].dilation;
      if (!window.reaches(z, y)) continue;
      add_filter_row({.gradient = problem.gradient + line * width * channels,
                      .pixels = width,
                      .channels = channels,
                      .image = problem.image + (corner + z * image[0].stride + y * image[1].stride),
                      .axis = image[2],
                      .filter = filter[2],
                      .start = -problem.padding[2],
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
