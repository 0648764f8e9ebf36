// A task transforms a block of tiles into the second-level cache. For each panel it then does one
// matrix product a position, and transforms the sums back while they are still there. The
// transforms would wait on memory, so what they will touch next is fetched between the products.
//
// The transforms mix all of a tile's inputs, so a NaN or an infinity would reach outputs that do
// not depend on it. A tile with a sum that is not finite is therefore redone directly.
#include "kernels/convolution/winograd.h"

#include <algorithm>

#include "kernels/convolution/pixel_tiles.h"
#include "kernels/convolution/winograd_tiling.h"
#include "kernels/dispatch.h"

namespace azl::kernels {
namespace {

constexpr int64_t kFewestChannels = 16;
constexpr int64_t kFloatBytes = sizeof(float);
constexpr int64_t kFloatsInLine = 16;

// The transform back magnifies the rounding errors of the sums, which grow with their length.
// Signals get the shorter pieces, as voice models go on to magnify errors a hundredfold.
constexpr int64_t kImagePieceDepth = 128;
constexpr int64_t kSignalPieceDepth = 64;

// Filters that stay in the cache allow small blocks; others must be used often once fetched.
constexpr size_t kCachedWeightBytes = 640 << 10;
constexpr int64_t kSmallBlockTiles = 24;
constexpr int64_t kLargeBlockTiles = 48;

bool suits(const WinogradForm& form, const FilterShape& shape) {
  const auto matches = [](const FilterAxis& axis, const WinogradAxis& wanted) {
    return axis.size == wanted.taps && axis.stride == wanted.stride &&
           (axis.stride == 1 || axis.dilation == 1);
  };
  return matches(shape.axes[0], {}) && matches(shape.axes[1], form.rows) &&
         matches(shape.axes[2], form.columns);
}

// In units of one multiplication. Small maps use each weight so few times that fetching the
// enlarged filters from memory can take longer than the arithmetic.
double estimated_time(const FilterShape& shape, int64_t tiles, int64_t positions, bool transforms) {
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

// Inlined, as g++ drops a call to a function that only prefetches.
[[gnu::always_inline]] inline void fetch_pixels(const float* image, int64_t offset, int rows,
                                                int columns, const WinogradBlock& block) {
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; ++column) {
      const int64_t pixel = offset + row * block.row_step + column * block.column_step;
      for (int64_t channel = 0; channel < block.channels; channel += kFloatsInLine) {
        __builtin_prefetch(advanced(image, (pixel + channel) * kFloatBytes), 0, 2);
      }
    }
  }
}

// At one position, the products are a pointwise convolution whose pixels are the tiles.
ConvProblem as_pointwise(const WinogradBlock& inputs, const WinogradBlock& sums) {
  const int64_t count = std::ssize(inputs.tiles);
  return {.input = inputs.transformed,
          .from = ImageLayout::dense(1, {1, 1, count}, inputs.tile_stride),
          .to = ImageLayout::dense(1, {1, 1, count}, sums.tile_stride)};
}

}  // namespace

// The tiles [first, first + count) on their way through the filter.
class WinogradFilter::Block {
 public:
  Block(const WinogradFilter& filter, const ConvProblem& problem, const WinogradTiling& tiling,
        int64_t first, int64_t count)
      : filter_(filter),
        direct_(filter.direct_),
        problem_(problem),
        tiling_(tiling),
        first_(first),
        count_(count),
        next_count_(std::min(count, tiling.count() - first - count)),
        tiles_((count + next_count_) * sizeof(WinogradTile)),
        input_memory_(transformed_bytes(direct_.shape().inputs)),
        sum_memory_(transformed_bytes(direct_.panels()[0].width)),
        inputs_(side(problem.from, direct_.shape().inputs, input_memory_)),
        sums_(side(problem.to, direct_.panels()[0].width, sum_memory_)),
        rows_({.inputs = inputs_.channels}, as_pointwise(inputs_, sums_), nullptr,
              direct_.tile_pixels(), 0, count) {
    tiling.describe(problem, first,
                    {tiles_.as<WinogradTile>(), static_cast<size_t>(count + next_count_)});
  }

  void run(std::span<const Panel> panels) {
    filter_.transforms_.input(inputs_, problem_.input, direct_.zeros());
    for (const Panel& panel : panels) {
      sums_.channels = panel.columns;
      multiply(panel, &panel == &panels.back());
      filter_.transforms_.output(sums_, problem_.epilogue.at(0, panel.first_output),
                                 problem_.output + panel.first_output);
      for (int64_t tile = 0; tile < count_; ++tile) {
        if (!sums_.tiles[tile].is_finite) redo_directly(tile, panel);
      }
    }
  }

 private:
  size_t transformed_bytes(int64_t channels) const {
    return filter_.form_.positions() * position_stride(count_ * channels) * sizeof(float);
  }

  WinogradBlock side(const ImageLayout& image, int64_t channels, const Scratch& memory) const {
    return {.tiles = {tiles_.as<WinogradTile>(), static_cast<size_t>(count_)},
            .channels = channels,
            .row_step = direct_.shape().axes[1].dilation * image.axes[1].stride,
            .column_step = direct_.shape().axes[2].dilation * image.axes[2].stride,
            .transformed = memory.as<float>(),
            .position_stride = position_stride(count_ * channels),
            .tile_stride = channels};
  }

  void multiply(const Panel& panel, bool is_last) const {
    const WinogradForm& form = filter_.form_;
    PanelProduct product{.tiles = rows_.tiles(),
                         .tile_count = rows_.count_with_repeats(),
                         .columns = panel.width,
                         .depth = inputs_.channels,
                         .output_stride = sums_.tile_stride,
                         .prefetch = filter_.weights_.size() > kCachedWeightBytes / 4};
    int64_t fetched = 0;
    for (int position = 0; position < form.positions(); ++position) {
      for (; fetched * form.positions() < (position + 1) * count_; ++fetched) {
        const WinogradTile& tile = sums_.tiles[fetched];
        for (const float* image :
             {problem_.epilogue.residual, static_cast<const float*>(problem_.output)}) {
          if (image == nullptr) continue;
          fetch_pixels(image, tile.output_offset + panel.first_output, tile.rows, tile.columns,
                       sums_);
        }
        if (!is_last || fetched >= next_count_) continue;
        // The first columns of a tile are the last of its neighbour.
        const int shared = form.columns.taps - form.columns.stride;
        const int64_t fresh =
            tiles_.as<WinogradTile>()[count_ + fetched].input_offset + shared * inputs_.column_step;
        fetch_pixels(problem_.input, fresh, form.rows.points, form.columns.points - shared,
                     inputs_);
      }
      product.input_offset = position * inputs_.position_stride;
      product.weights = filter_.weights(panel) + position * inputs_.channels * panel.width;
      product.output = sums_.transformed + position * sums_.position_stride;
      multiply_in_pieces(product, form.rows.points > 1 ? kImagePieceDepth : kSignalPieceDepth);
    }
  }

  void redo_directly(int64_t tile, const Panel& panel) const {
    tiling_.for_pixels(first_ + tile, [&](int64_t pixel) {
      direct_.run_block(problem_, pixel, pixel + 1, {&panel, 1});
    });
  }

  const WinogradFilter& filter_;
  const DirectFilter& direct_;
  const ConvProblem& problem_;
  const WinogradTiling& tiling_;
  int64_t first_;
  int64_t count_;
  int64_t next_count_;  // Tiles of the next block that are described after this one's.
  Scratch tiles_;
  Scratch input_memory_;
  Scratch sum_memory_;
  WinogradBlock inputs_;
  WinogradBlock sums_;
  PixelTiles rows_;
};

std::optional<int> best_winograd_form(const FilterShape& shape, const ImageLayout& output) {
  std::optional<int> best;
  if (shape.groups > 1 || std::min(shape.inputs, shape.outputs) < kFewestChannels) return best;
  double least = 0.9 * estimated_time(shape, output.pixels(), shape.taps(), false);
  for (int i = 0; i < std::ssize(kWinogradForms); ++i) {
    const WinogradForm& form = kWinogradForms[i];
    if (!suits(form, shape)) continue;
    const double time =
        estimated_time(shape, WinogradTiling(shape, form, output).count(), form.positions(), true);
    if (time < least) best = i;
    least = std::min(least, time);
  }
  return best;
}

WinogradFilter::WinogradFilter(const DirectFilter& direct, int form, const Threads& threads)
    : direct_(direct),
      form_(kWinogradForms[form]),
      transforms_(active<WinogradKernels>().forms[form]),
      weights_(direct.total_width() * form_.positions() * direct.shape().inputs * sizeof(float)) {
  threads.for_each(std::ssize(direct.panels()), [&](int64_t index) {
    const Panel& panel = direct.panels()[index];
    transforms_.filter(direct.weights(panel), direct.shape().inputs * panel.width, weights(panel));
  });
}

float* WinogradFilter::weights(const Panel& panel) const {
  return weights_.as<float>() + panel.position * form_.positions() * direct_.shape().inputs;
}

void WinogradFilter::run(const ConvProblem& problem, const Threads& threads) const {
  const std::span<const Panel> panels = direct_.panels();
  const WinogradTiling tiling(direct_.shape(), form_, problem.to);
  const int64_t tiles = tiling.count();
  const bool is_cached = weights_.size() <= kCachedWeightBytes;
  int64_t blocks = ceil_div(tiles, is_cached ? kSmallBlockTiles : kLargeBlockTiles);
  if (tiles >= threads.count() * kSmallBlockTiles) blocks = round_up(blocks, threads.count());
  // Tasks that share a block each transform its input, so there are no more than is needed.
  const int64_t parts = std::min(ceil_div(threads.count(), blocks), std::ssize(panels));
  const int64_t unit = direct_.tile_pixels();
  const auto start = [&](int64_t block) {
    return block == blocks ? tiles : tiles / unit * block / blocks * unit;
  };
  threads.for_each(blocks * parts, [&](int64_t task) {
    const int64_t first = start(task / parts);
    const int64_t count = start(task / parts + 1) - first;
    if (count > 0)
      Block(*this, problem, tiling, first, count).run(share_of(panels, task % parts, parts));
  });
}

}  // namespace azl::kernels
