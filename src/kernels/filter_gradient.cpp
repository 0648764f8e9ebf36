// The sums run over all the pixels, of which early layers have many and few weights, and late ones
// the reverse. So tasks are blocks of weights by parts of the pixels, with as many parts as make
// enough tasks. The shapes alone decide that, and the parts are added in order.
#include "kernels/filter_gradient.h"

#include <algorithm>

#include "base/memory.h"
#include "kernels/dispatch.h"
#include "kernels/gemm_kernels.h"

namespace azl::kernels {
namespace {

constexpr int64_t kMostBlockRows = 96;
constexpr int64_t kMostBlockColumns = 256;
constexpr int64_t kWantedTasks = 32;
constexpr int64_t kFewestPartPixels = 384;
constexpr int64_t kMostPartPixels = 16384;  // Bounds the rounding error of one chain of sums.
constexpr int64_t kTaskElements = 16384;

// Partial sums: [parts, groups, padded rows, row stride], where a row is [taps, inputs].
struct Partials {
  int64_t parts;
  int64_t groups;
  int64_t rows;
  int64_t padded_rows;
  int64_t taps;
  int64_t inputs;
  int64_t row_stride;

  int64_t part_stride() const { return checked_multiply(groups * padded_rows, row_stride); }
  int64_t bytes() const {
    return byte_size(DType::kFloat32, checked_multiply(parts, part_stride()));
  }
};

int64_t count_parts(int64_t pixels, int64_t blocks) {
  const int64_t wanted = std::min(ceil_div(kWantedTasks, blocks), pixels / kFewestPartPixels);
  return std::max(wanted, ceil_div(pixels, kMostPartPixels));
}

// The smallest multiple of `unit` that cuts `total` into as few pieces as `most` does.
int64_t even_size(int64_t total, int64_t most, int64_t unit) {
  return round_up(ceil_div(total, ceil_div(total, most)), unit);
}

// Adds the parts, and puts the taps of each input together.
void finish(const Partials& layout, const float* sums, float* result, const Threads& threads) {
  const int64_t size = layout.taps * layout.inputs;
  const int64_t grain = ceil_div(kTaskElements, size * layout.parts);
  threads.for_ranges(layout.groups * layout.rows, grain, [&](int64_t begin, int64_t end) {
    const Scratch staging(layout.taps > 1 ? size * sizeof(float) : 0);
    for (int64_t i = begin; i < end; ++i) {
      const int64_t row = i / layout.rows * layout.padded_rows + i % layout.rows;
      float* total = layout.taps > 1 ? staging.as<float>() : result + i * size;
      active<FilterGradientKernels>().add_parts(sums + row * layout.row_stride, layout.parts,
                                                layout.part_stride(), size, total);
      if (layout.taps == 1) continue;
      active<MatrixCopyKernels>().copy({.rows = layout.inputs,
                                        .columns = layout.taps,
                                        .source = total,
                                        .row_stride = 1,
                                        .column_stride = layout.inputs,
                                        .target = result + i * size,
                                        .target_stride = layout.taps});
    }
  });
}

void depthwise_gradient(const FilterGradient& problem, const Threads& threads) {
  const FilterShape& shape = problem.shape;
  const int64_t pixels = problem.to.pixels();
  const int64_t lines = pixels / problem.to.axes[2].size;
  const int64_t parts = std::min(
      lines, std::max(count_parts(pixels, 1), std::min(kWantedTasks / 4, problem.to.batch.size)));
  const Partials layout = {parts, 1, 1, 1, shape.taps(), shape.groups, shape.taps() * shape.groups};
  const Scratch sums(layout.bytes());
  threads.for_each(parts, [&](int64_t part) {
    active<FilterGradientKernels>().sum_depthwise(problem, lines * part / parts,
                                                  lines * (part + 1) / parts,
                                                  sums.as<float>() + part * layout.part_stride());
  });
  finish(layout, sums.as<float>(), problem.result, threads);
}

void dense_gradient(const FilterGradient& problem, const Threads& threads) {
  const FilterGradientKernels& kernels = active<FilterGradientKernels>();
  const FilterShape& shape = problem.shape;
  const int64_t pixels = problem.to.pixels();
  const int64_t height = even_size(shape.outputs, kMostBlockRows, kernels.tile_rows);
  const int64_t width = even_size(shape.depth(), kMostBlockColumns, kernels.lanes);
  const int64_t down = ceil_div(shape.outputs, height);
  const int64_t across = ceil_div(shape.depth(), width);
  const int64_t blocks = shape.groups * down * across;
  const Partials layout = {.parts = count_parts(pixels, blocks),
                           .groups = shape.groups,
                           .rows = shape.outputs,
                           .padded_rows = round_up(shape.outputs, kernels.tile_rows),
                           .taps = shape.taps(),
                           .inputs = shape.inputs,
                           .row_stride = round_up(shape.depth(), kernels.lanes)};
  const Scratch sums(layout.bytes());
  threads.for_each(layout.parts * blocks, [&](int64_t task) {
    const int64_t part = task / blocks;
    const int64_t group = task % blocks / (down * across);
    const int64_t row = task / across % down * height;
    const int64_t column = task % across * width;
    const int64_t first_row = (part * shape.groups + group) * layout.padded_rows + row;
    kernels.sum_block(problem, {.group = group,
                                .row = row,
                                .rows = std::min(height, shape.outputs - row),
                                .column = column,
                                .columns = std::min(width, shape.depth() - column),
                                .first_pixel = pixels * part / layout.parts,
                                .end_pixel = pixels * (part + 1) / layout.parts,
                                .sums = sums.as<float>() + first_row * layout.row_stride + column,
                                .sums_stride = layout.row_stride});
  });
  finish(layout, sums.as<float>(), problem.result, threads);
}

}  // namespace

void filter_gradient(const FilterGradient& problem, const Threads& threads) {
  const FilterShape& shape = problem.shape;
  const int64_t count = shape.groups * shape.outputs * shape.depth();
  if (count == 0 || problem.to.pixels() == 0 || problem.from.pixels() == 0) {
    std::fill_n(problem.result, count, 0.0F);
  } else if (shape.inputs == 1 && shape.outputs == 1 && problem.from.channel_stride == 1) {
    depthwise_gradient(problem, threads);
  } else {
    dense_gradient(problem, threads);
  }
}

}  // namespace azl::kernels
