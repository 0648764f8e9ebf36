#include "kernels/convolution.h"

#include <mutex>
#include <numeric>
#include <optional>

#include "base/error.h"
#include "kernels/convolution/direct.h"
#include "kernels/convolution/first_layer.h"
#include "kernels/convolution/winograd.h"
#include "kernels/dispatch.h"

namespace azl::kernels {
namespace {

WeightView dense_weights(const FilterShape& shape, const float* data) {
  WeightView view{data, shape.outputs * shape.depth(), shape.depth(), shape.taps(),
                  Ints(shape.taps())};
  std::iota(view.tap_offsets.begin(), view.tap_offsets.end(), 0);
  return view;
}

bool runs_as_depthwise(const FilterShape& shape) {
  if (shape.groups == 1 || shape.inputs != shape.outputs) return false;
  const int64_t lanes = active<DirectConvKernels>().lanes;
  const bool share_vectors = shape.inputs < lanes && lanes % shape.inputs == 0;
  return shape.inputs == 1 || (share_vectors && shape.groups * shape.inputs >= lanes);
}

void pack_depthwise(const FilterShape& shape, const WeightView& weights, float* target) {
  for (const int64_t tap : weights.tap_offsets) {
    for (int64_t input = 0; input < shape.inputs; ++input) {
      for (int64_t group = 0; group < shape.groups; ++group) {
        const float* source =
            weights.data + tap + input * weights.input_stride + group * weights.group_stride;
        for (int64_t i = 0; i < shape.outputs; ++i) *target++ = source[i * weights.output_stride];
      }
    }
  }
}

// Which form is best depends on the image, so a transformed filter is made on first use.
class LazyWinogradFilter {
 public:
  const WinogradFilter& get(const DirectFilter& direct, int form, const Threads& threads) {
    const std::lock_guard lock(making_);
    if (!filter_) filter_.emplace(direct, form, threads);
    return *filter_;
  }

 private:
  std::mutex making_;
  std::optional<WinogradFilter> filter_;
};

}  // namespace

ImageLayout ImageLayout::dense(int64_t batch, std::array<int64_t, kConvAxes> sizes,
                               int64_t channels) {
  ImageLayout layout;
  int64_t stride = channels;
  for (int axis = kConvAxes - 1; axis >= 0; --axis) {
    layout.axes[axis] = {sizes[axis], stride};
    stride = checked_multiply(stride, sizes[axis]);
  }
  layout.batch = {batch, stride};
  return layout;
}

struct Convolution::Filters {
  FilterShape shape;
  const float* packed;
  std::optional<DirectFilter> direct;  // Unless it runs as depthwise.
  std::array<LazyWinogradFilter, kWinogradForms.size()> winograd;
};

int64_t Convolution::packed_size(const FilterShape& shape) {
  if (runs_as_depthwise(shape)) return shape.depth() * shape.groups * shape.outputs;
  return DirectFilter(shape, nullptr).packed_size();
}

void Convolution::pack(const FilterShape& shape, const float* weights, float* packed,
                       const Threads& threads) {
  pack(shape, dense_weights(shape, weights), packed, threads);
}

void Convolution::pack(const FilterShape& shape, const WeightView& weights, float* packed,
                       const Threads& threads) {
  if (runs_as_depthwise(shape)) {
    pack_depthwise(shape, weights, packed);
  } else {
    DirectFilter(shape, nullptr).pack(weights, packed, threads);
  }
}

Convolution::Convolution(const FilterShape& shape, const float* packed)
    : filters_(new Filters{shape, packed}) {
  if (!runs_as_depthwise(shape)) filters_->direct.emplace(shape, packed);
}

Convolution::Convolution(Convolution&&) noexcept = default;
Convolution::~Convolution() = default;

const FilterShape& Convolution::shape() const {
  return filters_->shape;
}

void Convolution::run(const ConvProblem& problem, const Threads& threads) const {
  if (problem.to.pixels() == 0) return;
  if (problem.from.channel_stride != 1 && shape().groups * shape().inputs > 1) {
    AZL_ASSERT(shape().reads_any_layout());
    convolve_first_layer(*filters_->direct, problem, threads);
  } else if (!filters_->direct) {
    active<DepthwiseKernels>().convolve(shape(), filters_->packed, problem, threads);
  } else if (const std::optional<int> form = best_winograd_form(shape(), problem.to)) {
    filters_->winograd[*form].get(*filters_->direct, *form, threads).run(problem, threads);
  } else {
    filters_->direct->run(problem, threads);
  }
}

void finish_empty_sums(int64_t channels, ConvProblem problem, const Threads& threads) {
  problem.from = ImageLayout::dense(problem.to.batch.size, {0, 0, 0}, 0);
  Convolution({.inputs = 0, .outputs = channels}, nullptr).run(problem, threads);
}

}  // namespace azl::kernels
