// A transposed convolution in polyphase form. The outputs whose position leaves one remainder by
// the stride are an ordinary convolution of the input with some of the taps, reversed. So nothing
// is multiplied by an inserted zero, and each output is written once, with its epilogue.
#include <algorithm>
#include <numeric>

#include "kernels/convolution.h"
#include "kernels/convolution/regions.h"

namespace azl::kernels {
namespace {

// All the phases of a band run in turn, while its inputs and the lines of its output are cached.
constexpr int64_t kBandOutputs = 32 << 10;
constexpr int64_t kFewestBandPixels = 128;

// The taps of one phase along one axis, from the last to the first.
struct PhaseTaps {
  int64_t last;
  int64_t step;
  FilterAxis filter;
};

std::vector<PhaseTaps> phases_along(const FilterAxis& axis) {
  const int64_t common = std::gcd(axis.stride, axis.dilation);
  const int64_t step = axis.stride / common;
  std::vector<PhaseTaps> phases;
  for (int64_t first = 0; first < std::min(step, axis.size); ++first) {
    const int64_t count = ceil_div(axis.size - first, step);
    const int64_t dilation = count > 1 ? axis.dilation / common : 1;
    phases.push_back({first + (count - 1) * step, step, {.size = count, .dilation = dilation}});
  }
  return phases;
}

using PhaseBox = std::array<PhaseTaps, kConvAxes>;

// Calls `body(taps, their filter, where it is packed)` for each phase, and returns the packed size.
int64_t for_phases(const FilterShape& whole,
                   FunctionRef<void(const PhaseBox&, const FilterShape&, int64_t)> body) {
  int64_t offset = 0;
  for (const PhaseTaps& z : phases_along(whole.axes[0])) {
    for (const PhaseTaps& y : phases_along(whole.axes[1])) {
      for (const PhaseTaps& x : phases_along(whole.axes[2])) {
        FilterShape shape = whole;
        shape.axes = {z.filter, y.filter, x.filter};
        body({z, y, x}, shape, offset);
        offset += Convolution::packed_size(shape);
      }
    }
  }
  return offset;
}

WeightView weights_of_phase(const FilterShape& whole, const PhaseBox& taps, FilterData weights) {
  WeightView view{.data = weights,
                  .group_stride = whole.outputs * whole.depth(),
                  .output_stride = whole.taps(),
                  .input_stride = whole.outputs * whole.taps(),
                  .tap_offsets = {0}};
  for (int axis = 0; axis < kConvAxes; ++axis) {
    Ints offsets;
    for (const int64_t outer : view.tap_offsets) {
      for (int64_t i = 0; i < taps[axis].filter.size; ++i) {
        offsets.push_back(outer * whole.axes[axis].size + taps[axis].last - i * taps[axis].step);
      }
    }
    view.tap_offsets = std::move(offsets);
  }
  return view;
}

}  // namespace

int64_t TransposedConvolution::packed_size(const FilterShape& shape) {
  return for_phases(shape, [](const PhaseBox&, const FilterShape&, int64_t) {});
}

void TransposedConvolution::pack(const FilterShape& shape, FilterData weights, void* packed,
                                 const Threads& threads) {
  for_phases(shape, [&](const PhaseBox& taps, const FilterShape& filter, int64_t offset) {
    void* target = static_cast<std::byte*>(packed) + offset * weights.element_size();
    Convolution::pack(filter, weights_of_phase(shape, taps, weights), target, threads);
  });
}

TransposedConvolution::TransposedConvolution(const FilterShape& shape, FilterData packed)
    : shape_(shape) {
  for (const FilterAxis& axis : shape.axes) {
    has_gaps_ = has_gaps_ || std::ssize(phases_along(axis)) < axis.stride;
  }
  for_phases(shape, [&](const PhaseBox& taps, const FilterShape& filter, int64_t offset) {
    Phase phase{.convolution = Convolution(filter, packed.at(offset))};
    for (int axis = 0; axis < kConvAxes; ++axis) {
      const int64_t distance = taps[axis].last * shape.axes[axis].dilation;
      phase.axes[axis] = {distance % shape.axes[axis].stride, distance / shape.axes[axis].stride};
    }
    phases_.push_back(std::move(phase));
  });
}

ConvProblem TransposedConvolution::part_for(const Phase& phase, const ConvProblem& problem) const {
  ConvProblem part = problem;
  for (int axis = 0; axis < kConvAxes; ++axis) {
    const int64_t stride = shape_.axes[axis].stride;
    const int64_t remainder = phase.axes[axis].remainder;
    const int64_t quotient = -floor_div(remainder - problem.padding[axis], stride);
    const int64_t first = quotient * stride + remainder - problem.padding[axis];
    ImageAxis& to = part.to.axes[axis];
    if (first >= to.size) {
      to.size = 0;
      return part;
    }
    advance_output(part, first * to.stride);
    to = {ceil_div(to.size - first, stride), to.stride * stride};
    part.padding[axis] = phase.axes[axis].reach - quotient;
  }
  return part;
}

void TransposedConvolution::run(const ConvProblem& problem, const Threads& threads) const {
  if (problem.to.pixels() == 0) return;
  if (has_gaps_) finish_empty_sums(shape_.groups * shape_.outputs, problem, threads);
  const int64_t phases = std::ssize(phases_);
  const int64_t channels = std::max(shape_.inputs, shape_.outputs) * shape_.groups;
  const Bands bands(problem.to, std::max(kBandOutputs / channels, kFewestBandPixels) * phases);
  share_tasks(bands.count() * phases, threads, [&](int64_t task, const Threads& team) {
    ConvProblem band = problem;
    keep_image(band, bands.image(task / phases));
    // Here the padding is counted in outputs, and a later band has more of it.
    keep_outputs(band, bands.axis, -1, bands.begin(task / phases), bands.size);
    const Phase& phase = phases_[task % phases];
    phase.convolution.run(part_for(phase, band), team);
  });
}

}  // namespace azl::kernels
