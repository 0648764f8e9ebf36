// A task transforms a block of tiles into the second-level cache. For each panel it then does one
// matrix product a position, and transforms the sums back while they are still there.
//
// The transforms mix all of a tile's inputs, so a NaN or an infinity would reach outputs that do
// not depend on it. A tile with a sum that is not finite is therefore redone directly.
#include "kernels/convolution/winograd.h"

#include <algorithm>

#include "kernels/convolution/pixel_tiles.h"
#include "kernels/convolution/regions.h"
#include "kernels/dispatch.h"

namespace azl::kernels {
namespace {

constexpr int kMostPositions = 36;
constexpr int64_t kFewestChannels = 16;
constexpr int64_t kFewestBlockTiles = 24;
constexpr int64_t kMostBlockTiles = 64;
constexpr int64_t kBlockFloats = 64 << 10;
constexpr int64_t kFloatsInLine = 16;

int64_t count_tiles(const ImageLayout& layout, int tile) {
  return layout.batch.size * layout.axes[0].size * ceil_div(layout.axes[1].size, tile) *
         ceil_div(layout.axes[2].size, tile);
}

// In units of one multiplication. Small maps use each weight so few times that fetching the
// enlarged filters from memory can take longer than the arithmetic.
double estimated_time(const FilterShape& shape, int64_t tiles, int positions, bool transforms) {
  constexpr double kFetchWeight = 14;
  constexpr double kTransformValue = 6;
  const double weights = static_cast<double>(shape.inputs) * shape.outputs * positions;
  const double values = static_cast<double>(shape.inputs + shape.outputs) * positions;
  const double arithmetic = (weights + (transforms ? values * kTransformValue : 0)) * tiles;
  const double memory = weights * kFetchWeight;
  return std::max(arithmetic, memory) + 0.3 * std::min(arithmetic, memory);
}

// An odd number of cache lines, so that the positions of a tile fall in different sets.
int64_t position_stride(int64_t floats) {
  return (ceil_div(floats, kFloatsInLine) | 1) * kFloatsInLine;
}

}  // namespace

int best_winograd_tile(const FilterShape& shape, const ImageLayout& output) {
  constexpr FilterAxis kThree{.size = 3};
  const bool fits = shape.axes[0] == FilterAxis() && shape.axes[1] == kThree &&
                    shape.axes[2] == kThree && shape.groups == 1;
  if (!fits || std::min(shape.inputs, shape.outputs) < kFewestChannels) return 0;
  int best = 0;
  double least = 0.9 * estimated_time(shape, output.pixels(), 9, false);
  for (const int tile : {2, 4}) {
    const double time =
        estimated_time(shape, count_tiles(output, tile), (tile + 2) * (tile + 2), true);
    if (time < least) best = tile;
    least = std::min(least, time);
  }
  return best;
}

WinogradFilter::WinogradFilter(const DirectFilter& direct, int tile, const Threads& threads)
    : direct_(direct),
      tile_(tile),
      transforms_(tile == 2 ? active<WinogradKernels>().two : active<WinogradKernels>().four),
      weights_(direct.total_width() * positions() * direct.shape().inputs * sizeof(float)) {
  threads.for_each(std::ssize(direct.panels()), [&](int64_t index) {
    const Panel& panel = direct.panels()[index];
    transforms_.filter(direct.weights(panel), direct.shape().inputs * panel.width, weights(panel));
  });
}

float* WinogradFilter::weights(const Panel& panel) const {
  return weights_.as<float>() + panel.position * positions() * direct_.shape().inputs;
}

ConvProblem WinogradFilter::part_for(const ConvProblem& problem, int64_t tile) const {
  ConvProblem part = problem;
  for (int axis = kConvAxes - 1; axis >= 0; --axis) {
    const int64_t side = axis == 0 ? 1 : tile_;
    const int64_t count = ceil_div(problem.to.axes[axis].size, side);
    keep_outputs(part, axis, 1, tile % count * side, side);
    tile /= count;
  }
  keep_image(part, tile);
  return part;
}

void WinogradFilter::transform_input(const ConvProblem& part, float* target, int64_t stride) const {
  const auto& [planes, rows, columns] = part.from.axes;
  const auto within = [](int64_t at, const ImageAxis& axis) { return at >= 0 && at < axis.size; };
  const int64_t z = -part.padding[0];
  const float* pixels[kMostPositions];
  const float** pixel = pixels;
  for (int64_t y = -part.padding[1]; y < tile_ + 2 - part.padding[1]; ++y) {
    const bool has_row = within(z, planes) && within(y, rows);
    for (int64_t x = -part.padding[2]; x < tile_ + 2 - part.padding[2]; ++x) {
      *pixel++ = has_row && within(x, columns)
                     ? part.input + z * planes.stride + y * rows.stride + x * columns.stride
                     : direct_.zeros();
    }
  }
  transforms_.input(pixels, direct_.shape().inputs, tile_ * columns.stride, target, stride);
}

void WinogradFilter::run(const ConvProblem& problem, const Threads& threads) const {
  const std::span<const Panel> panels = direct_.panels();
  const int64_t tiles = count_tiles(problem.to, tile_);
  const int64_t fitting = kBlockFloats / (positions() * (direct_.shape().inputs + panels[0].width));
  int64_t blocks =
      std::max(tiles / std::max(fitting, kFewestBlockTiles), ceil_div(tiles, kMostBlockTiles));
  if (tiles >= threads.count() * kFewestBlockTiles) blocks = round_up(blocks, threads.count());
  // Tasks that share a block each transform its input, so there are no more than is needed.
  const int64_t parts = std::min(ceil_div(threads.count(), blocks), std::ssize(panels));
  const int64_t units = tiles / 2;
  const auto start = [&](int64_t block) {
    return block == blocks ? tiles : units * block / blocks * 2;
  };
  threads.for_each(blocks * parts, [&](int64_t task) {
    const int64_t block = task / parts;
    run_block(problem, start(block), start(block + 1) - start(block),
              share_of(panels, task % parts, parts));
  });
}

void WinogradFilter::run_block(const ConvProblem& problem, int64_t begin, int64_t count,
                               std::span<const Panel> panels) const {
  const int64_t depth = direct_.shape().inputs;
  const int64_t width = direct_.panels()[0].width;
  const int64_t input_stride = position_stride(count * depth);
  const int64_t sum_stride = position_stride(count * width);
  const Scratch input_memory(positions() * input_stride * sizeof(float));
  const Scratch sum_memory(positions() * sum_stride * sizeof(float));
  float* inputs = input_memory.as<float>();
  float* sums = sum_memory.as<float>();
  for (int64_t i = 0; i < count; ++i) {
    transform_input(part_for(problem, begin + i), inputs + i * depth, input_stride);
  }

  // At one position, the products are a pointwise convolution whose pixels are the tiles.
  const ConvProblem pointwise{.input = inputs,
                              .from = ImageLayout::dense(1, {1, 1, count}, depth),
                              .to = ImageLayout::dense(1, {1, 1, count}, width)};
  const PixelTiles rows({.inputs = depth}, pointwise, nullptr, direct_.tile_pixels(), 0, count);
  PanelProduct product{.tiles = rows.tiles(),
                       .tile_count = rows.count_with_repeats(),
                       .depth = depth,
                       .end = depth,
                       .output_stride = width,
                       .prefetch = true};
  for (const Panel& panel : panels) {
    product.columns = panel.width;
    for (int64_t position = 0; position < positions(); ++position) {
      product.input_offset = position * input_stride;
      product.weights = weights(panel) + position * depth * panel.width;
      product.output = sums + position * sum_stride;
      active<DirectConvKernels>().multiply(product);
    }
    for (int64_t i = 0; i < count; ++i) {
      finish_tile(part_for(problem, begin + i), panel, sums + i * width, sum_stride);
    }
  }
}

void WinogradFilter::finish_tile(const ConvProblem& part, const Panel& panel, const float* sums,
                                 int64_t stride) const {
  const Epilogue epilogue = part.epilogue.at(0, panel.first_output);
  float* output = part.output + panel.first_output;
  if (transforms_.output(sums, stride, panel.columns, epilogue, output, part.to)) return;
  direct_.run_block(part, 0, part.to.pixels(), {&panel, 1});
}

}  // namespace azl::kernels
