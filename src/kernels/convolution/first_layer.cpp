#include "kernels/convolution/first_layer.h"

#include <algorithm>

#include "base/memory.h"
#include "kernels/convolution/regions.h"
#include "kernels/dispatch.h"

namespace azl::kernels {
namespace {

constexpr int64_t kBandPixels = 1024;

// Wider padding is left to the direct algorithm, which needs no memory for it.
constexpr int64_t kMostCopiedPadding = 8;

// The input positions that a band reads along one axis.
struct Range {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
};

Range range_read(const FilterAxis& filter, const ConvProblem& problem, int axis) {
  const int64_t begin = -problem.padding[axis];
  const int64_t end = begin + (problem.to.axes[axis].size - 1) * filter.stride + filter.extent();
  const int64_t limit = problem.from.axes[axis].size + kMostCopiedPadding;
  return {std::clamp(begin, -kMostCopiedPadding, limit),
          std::clamp(end, -kMostCopiedPadding, limit)};
}

void copy_band(const ConvProblem& problem, const std::array<Range, kConvAxes>& ranges,
               int64_t channels, float* target) {
  const auto& [planes, rows, columns] = problem.from.axes;
  const int64_t first = std::max<int64_t>(ranges[2].begin, 0);
  const int64_t count = std::min(ranges[2].end, columns.size) - first;
  for (int64_t z = ranges[0].begin; z < ranges[0].end; ++z) {
    for (int64_t y = ranges[1].begin; y < ranges[1].end; ++y) {
      float* row_end = target + ranges[2].size() * channels;
      if (z >= 0 && z < planes.size && y >= 0 && y < rows.size && count > 0) {
        target = std::fill_n(target, (first - ranges[2].begin) * channels, 0.0F);
        active<DirectConvKernels>().interleave(
            problem.input + z * planes.stride + y * rows.stride + first * columns.stride,
            columns.stride, problem.from.channel_stride, count, channels, target);
        target += count * channels;
      }
      std::fill(target, row_end, 0.0F);
      target = row_end;
    }
  }
}

void convolve_band(const DirectFilter& filter, ConvProblem band, const Threads& threads) {
  const FilterShape& shape = filter.shape();
  std::array<Range, kConvAxes> ranges;
  for (int axis = 0; axis < kConvAxes; ++axis)
    ranges[axis] = range_read(shape.axes[axis], band, axis);
  const ImageLayout layout =
      ImageLayout::dense(1, {ranges[0].size(), ranges[1].size(), ranges[2].size()}, shape.inputs);
  const Scratch copy(layout.batch.stride * sizeof(float));
  copy_band(band, ranges, shape.inputs, copy.as<float>());
  band.input = copy.as<float>();
  band.from = layout;
  for (int axis = 0; axis < kConvAxes; ++axis) band.padding[axis] += ranges[axis].begin;
  filter.run(band, threads);
}

}  // namespace

void convolve_first_layer(const DirectFilter& filter, const ConvProblem& problem,
                          const Threads& threads) {
  const Bands bands(problem.to, kBandPixels);
  const int64_t stride = filter.shape().axes[bands.axis].stride;
  share_tasks(bands.count(), threads, [&](int64_t index, const Threads& team) {
    ConvProblem band = problem;
    keep_image(band, bands.image(index));
    keep_outputs(band, bands.axis, stride, bands.begin(index), bands.size);
    convolve_band(filter, band, team);
  });
}

}  // namespace azl::kernels
