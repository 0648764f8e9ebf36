#include "kernels/convolution.h"

#include <optional>

#include "cpu/copy.h"
#include "cpu/epilogue.h"
#include "cpu/fused_conv.h"
#include "cpu/kernel_table.h"
#include "cpu/ops/convolution_general.h"
#include "tensor/convert.h"

namespace azl::cpu {
namespace {

using kernels::ConvProblem;
using kernels::FilterShape;
using kernels::ImageLayout;
using kernels::kConvAxes;

FilterShape filter_shape(const FusedConv& op, IntSpan weights) {
  FilterShape shape{op.groups, weights[1], weights[0] / op.groups};
  if (op.transposed) std::swap(shape.inputs, shape.outputs);
  for (int i = 0; i < op.window.rank(); ++i) {
    const WindowAxis& axis = op.window.axes[i];
    const int64_t size = weights[i + 2];
    shape.axes[kConvAxes - op.window.rank() + i] = {size, axis.stride,
                                                    size > 1 ? axis.dilation : 1};
  }
  return shape;
}

ImageLayout layout_of(const TensorView& image) {
  const auto axis = [&](int i) {
    return kernels::ImageAxis{image.dim(i), image.dim(i) > 1 ? image.stride(i) : 0};
  };
  ImageLayout layout{.batch = axis(0), .channel_stride = image.dim(-1) > 1 ? image.stride(-1) : 1};
  for (int i = 1; i + 1 < image.rank(); ++i)
    layout.axes[kConvAxes + 1 - image.rank() + i] = axis(i);
  return layout;
}

ImageLayout made_dense(const ImageLayout& layout, int64_t channels) {
  const auto& [planes, rows, columns] = layout.axes;
  return ImageLayout::dense(layout.batch.size, {planes.size, rows.size, columns.size}, channels);
}

// `Algorithm` is kernels::Convolution or kernels::TransposedConvolution.
template <class Algorithm>
class FastConvolution final : public Kernel {
 public:
  explicit FastConvolution(KernelSetup& setup) : op_(FusedConv::of(setup.node())) {
    const Value weights = setup.node().input(1);
    if (!weights.is_constant() || weights.type().count().is(0)) return;
    const FilterShape shape = filter_shape(op_, static_values(weights.shape()));
    // The padding has no bearing on the packed form, but is harmless in its name.
    const std::string format = FusedConv{op_.window, op_.groups, op_.transposed}.describe();
    packed_ = setup.pack({1}, "convolution " + format, [&] {
      const ConstantOperand source = setup.constant(1);
      const Tensor view(weights.dtype(), source.dims, source.view().data, nullptr);
      Tensor packed =
          pack(shape, convert(view, DType::kFloat32).values<float>().data(), setup.threads());
      source.base.release_pages();
      return packed;
    });
    algorithm_.emplace(shape, packed_.values<float>().data());
  }

  void run(const KernelCall& call) const override {
    const DenseOutput output(call.output(), DType::kFloat32);
    ConvProblem problem{
        .input = call.input(0).as<float>(),
        .from = layout_of(call.input(0)),
        .output = output.as<float>(),
        .to = made_dense(layout_of(call.output()), call.output().dim(-1)),
        .epilogue = epilogue_of(call, FusedConv::kEpilogueOperands, op_.activation)};
    for (int i = 0; i < op_.window.rank(); ++i) {
      problem.padding[kConvAxes - op_.window.rank() + i] =
          call.parameter(i * Window::kParametersPerAxis + 1);
    }
    if (call.input(0).count == 0) {
      kernels::finish_empty_sums(call.output().dim(-1), problem, call.threads());
    } else if (can_read_in_place(call)) {
      convolve(call, problem);
    } else {
      const DenseInput input(call.input(0), DType::kFloat32, call.threads());
      problem.input = input.as<float>();
      problem.from = made_dense(problem.from, call.input(0).dim(-1));
      convolve(call, problem);
    }
    output.commit();
  }

 private:
  static Tensor pack(const FilterShape& shape, const float* weights, const Threads& threads) {
    Tensor packed(DType::kFloat32, {Algorithm::packed_size(shape)});
    Algorithm::pack(shape, weights, packed.values<float>().data(), threads);
    return packed;
  }

  bool can_read_in_place(const KernelCall& call) const {
    const TensorView& x = call.input(0);
    if (x.dtype != DType::kFloat32) return false;
    return x.stride(-1) == 1 || x.dim(-1) == 1 ||
           (!op_.transposed && filter_shape(op_, call.input(1).dims).reads_any_layout());
  }

  void convolve(const KernelCall& call, const ConvProblem& problem) const {
    if (algorithm_) return algorithm_->run(problem, call.threads());
    const FilterShape shape = filter_shape(op_, call.input(1).dims);
    const DenseInput weights(call.input(1), DType::kFloat32, call.threads());
    const Tensor packed = pack(shape, weights.as<float>(), call.threads());
    Algorithm(shape, packed.values<float>().data()).run(problem, call.threads());
  }

  FusedConv op_;
  Tensor packed_;
  std::optional<Algorithm> algorithm_;  // Where the weights are constant.
};

KernelPointer make_fast_convolution(KernelSetup& setup) {
  if (FusedConv::of(setup.node()).transposed) {
    return std::make_unique<FastConvolution<kernels::TransposedConvolution>>(setup);
  }
  return std::make_unique<FastConvolution<kernels::Convolution>>(setup);
}

}  // namespace

void add_convolution_kernels(KernelTable& table) {
  constexpr uint32_t kStridedImage = 1;
  table.push_back({kOpId<FusedConv>, make_fast_convolution, kStridedImage});
  for (const OpId op : {kOpId<Conv>, kOpId<ConvTranspose>}) {
    table.push_back({op, make_fast_convolution, kStridedImage, is_fast_convolution});
    table.push_back({op, make_general_convolution});
  }
}

}  // namespace azl::cpu
