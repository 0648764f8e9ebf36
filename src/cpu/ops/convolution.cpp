#include "kernels/convolution.h"

#include <optional>

#include "cpu/epilogue.h"
#include "cpu/fused_quantized.h"
#include "cpu/kernel_table.h"
#include "cpu/ops/convolution_general.h"
#include "cpu/ops/convolution_operands.h"
#include "cpu/passes/spread_multipliers.h"
#include "kernels/convolution/unpacked.h"
#include "kernels/dispatch.h"
#include "kernels/interleave.h"

namespace azl::cpu {
namespace {

using kernels::Convolution;
using kernels::ConvProblem;
using kernels::FilterShape;
using kernels::ImageLayout;
using kernels::kConvAxes;

constexpr size_t kResidual = FusedConv::kEpilogueOperands + 1;

// `Algorithm` is kernels::Convolution or kernels::TransposedConvolution.
template <class Algorithm>
class FastConvolution final : public Kernel {
 public:
  explicit FastConvolution(KernelSetup& setup) : op_(FusedConv::of(setup.node())) {
    const Value weights = setup.node().input(1);
    if (!weights.is_constant() || weights.type().count().is(0)) return;
    filter_.emplace(setup, 1, op_);
    algorithm_.emplace(filter_->shape(), filter_->packed());
  }

  void run(const KernelCall& call) const override {
    const DenseOutput output(call.output(), DType::kFloat32);
    ConvProblem problem{
        .output = output.as<float>(),
        .to = dense_layout_of(call.output()),
        .padding = padding_of(op_, call),
        .epilogue = epilogue_of(call, FusedConv::kEpilogueOperands, op_.activation)};
    if (call.input(0).count == 0) {
      kernels::finish_empty_sums(call.output().dim(-1), problem, call.threads());
    } else {
      convolve(call, problem);
    }
    output.commit();
  }

  bool may_overwrite(size_t operand) const override {
    return operand == kResidual && filter_ && !op_.transposed &&
           kernels::may_overwrite_residual(filter_->shape());
  }

 private:
  void convolve(const KernelCall& call, ConvProblem& problem) const {
    const FilterShape shape = filter_ ? filter_->shape() : filter_shape(op_, call.input(1).dims);
    const InputImage input(call.input(0), !op_.transposed && shape.reads_any_layout(),
                           call.threads());
    input.lend_to(problem);
    if (algorithm_) return algorithm_->run(problem, call.threads());
    const DenseInput weights(call.input(1), DType::kFloat32, call.threads());
    if (!op_.transposed && kernels::suits_unpacked_weights(shape, problem.to)) {
      return kernels::convolve_unpacked(shape, weights.as<float>(), problem, call.threads());
    }
    const Tensor packed = pack_filter(shape, op_.transposed, weights.as<float>(), call.threads());
    Algorithm(shape, packed.values<float>().data()).run(problem, call.threads());
  }

  FusedConv op_;
  std::optional<ConstantFilter> filter_;  // These two exist where the weights are constant.
  std::optional<Algorithm> algorithm_;
};

KernelPointer make_fast_convolution(KernelSetup& setup) {
  if (FusedConv::of(setup.node()).transposed) {
    return std::make_unique<FastConvolution<kernels::TransposedConvolution>>(setup);
  }
  return std::make_unique<FastConvolution<Convolution>>(setup);
}

// The distance between all successive pixels, if there is one and the channels are adjacent.
std::optional<int64_t> even_pixel_stride(const TensorView& image) {
  if (image.dim(-1) > 1 && image.stride(-1) != 1) return std::nullopt;
  int64_t stride = 0;
  int64_t pixels = 1;
  for (int axis = image.rank() - 2; axis >= 0; pixels *= image.dim(axis--)) {
    if (image.dim(axis) == 1) continue;
    if (pixels == 1) stride = image.stride(axis);
    if (image.stride(axis) != pixels * stride) return std::nullopt;
  }
  return stride;
}

class StagedConvolution final : public Kernel {
 public:
  explicit StagedConvolution(KernelSetup& setup)
      : op_(setup.op<StagedConv>()),
        filter_(setup, 1, op_.conv),
        convolution_(filter_.shape(), filter_.packed()) {}

  void run(const KernelCall& call) const override {
    std::vector<DenseInput> copies;
    const std::vector<kernels::InputPart> parts = parts_of(call, copies);
    const auto term = [&](size_t i) {
      return call.has_input(i) ? call.input(i).as<const float>() : nullptr;
    };
    const ImageLayout layout = dense_layout_of(call.output());
    const bool scales_each_image =
        call.has_input(StagedConv::kScale) && call.input(StagedConv::kScale).dim(0) > 1;
    const kernels::Prologue prologue{
        .parts = parts,
        .centre = term(StagedConv::kCentre),
        .scale = term(StagedConv::kScale),
        .shift = term(StagedConv::kShift),
        .scale_image_stride = scales_each_image ? filter_.shape().inputs : 0,
        .image_pixels = layout.pixels() / (scales_each_image ? layout.batch.size : 1),
        .activation = op_.input_activation};
    convolution_.run(
        {.from = layout,
         .output = call.output().as<float>(),
         .to = layout,
         .epilogue = epilogue_of(call, FusedConv::kEpilogueOperands, op_.conv.activation),
         .prologue = &prologue},
        call.threads());
  }

  bool may_overwrite(size_t operand) const override {
    return operand == kResidual && kernels::may_overwrite_residual(filter_.shape());
  }

 private:
  static std::vector<kernels::InputPart> parts_of(const KernelCall& call,
                                                  std::vector<DenseInput>& copies) {
    std::vector<kernels::InputPart> parts;
    const auto add = [&](const TensorView& part) {
      if (part.count == 0) return;
      if (const std::optional<int64_t> stride = even_pixel_stride(part)) {
        parts.push_back({part.as<const float>(), *stride, part.dim(-1)});
        return;
      }
      copies.emplace_back(part, DType::kFloat32, call.threads());
      parts.push_back({copies.back().as<float>(), part.dim(-1), part.dim(-1)});
    };
    add(call.input(0));
    for (size_t i = StagedConv::kOtherParts; i < call.input_count(); ++i) add(call.input(i));
    return parts;
  }

  StagedConv op_;
  ConstantFilter filter_;
  Convolution convolution_;
};

class ChainedConvolutions final : public Kernel {
 public:
  explicit ChainedConvolutions(KernelSetup& setup) : op_(setup.op<ConvChain>()) {
    for (size_t i = 0; i < op_.stages.size(); ++i) {
      filters_.emplace_back(setup, weights_operand(i), op_.stages[i].conv);
      convolutions_.emplace_back(filters_[i].shape(), filters_[i].packed());
    }
  }

  void run(const KernelCall& call) const override {
    const InputImage input(call.input(0), filters_[0].shape().reads_any_layout(), call.threads());
    std::array<kernels::ChainStage, kernels::kMostChainStages> stages;
    const size_t count = op_.stages.size();
    for (size_t i = 0; i < count; ++i) {
      stages[i] = {&convolutions_[i], problem_of(call, i)};
      if (i > 0) stages[i].problem.from = stages[i - 1].problem.to;
    }
    input.lend_to(stages[0].problem);
    stages[count - 1].problem.output = call.output().as<float>();
    kernels::run_chain({stages.data(), count}, call.threads());
  }

 private:
  static size_t weights_operand(size_t stage) { return 1 + stage * ConvChain::kOperandsPerStage; }

  ConvProblem problem_of(const KernelCall& call, size_t stage) const {
    const FusedConv& conv = op_.stages[stage].conv;
    const int rank = conv.window.rank();
    ConvProblem problem{.epilogue = epilogue_of(call, weights_operand(stage) + 1, conv.activation)};
    std::array<int64_t, kConvAxes> sizes = {1, 1, 1};
    for (int i = 0; i < rank; ++i) {
      problem.padding[kConvAxes - rank + i] = call.parameter(2 * (stage * rank + i));
      sizes[kConvAxes - rank + i] = call.parameter(2 * (stage * rank + i) + 1);
    }
    const FilterShape& shape = filters_[stage].shape();
    problem.to = ImageLayout::dense(call.output().dim(0), sizes, shape.groups * shape.outputs);
    return problem;
  }

  ConvChain op_;
  std::vector<ConstantFilter> filters_;
  std::vector<Convolution> convolutions_;
};

KernelPointer make_quantized_depthwise(KernelSetup& setup) {
  const auto& op = setup.op<QuantizedDepthwise>();
  const FusedConv conv{op.conv.window, op.conv.groups};
  return make_kernel([op, conv, filter = ConstantFilter(setup, 1, conv)](const KernelCall& call) {
    const ConvProblem problem{
        .from = dense_layout_of(call.input(0)),
        .to = dense_layout_of(call.output()),
        .padding = padding_of(conv, call),
        .epilogue = {.bias = call.input(2).as<float>(), .scale = call.input(3).as<float>()}};
    const kernels::DepthwiseCodes codes = {call.input(0).as<uint8_t>(), op.from,
                                           call.output().as<uint8_t>(), op.to};
    kernels::convolve_codes(filter.shape(), static_cast<const float*>(filter.packed().data),
                            problem, codes, call.threads());
  });
}

KernelPointer make_repeat_channels(KernelSetup& setup) {
  return make_kernel([times = setup.op<RepeatChannels>().times](const KernelCall& call) {
    constexpr int64_t kGrain = 8 << 10;
    const TensorView& x = call.input(0);
    const int64_t width = byte_size(x.dtype);
    call.threads().for_ranges(x.count, kGrain, [&](int64_t begin, int64_t end) {
      kernels::active<kernels::InterleaveKernels>().to_records(
          {.width = width, .ways = times, .count = end - begin, .plane_stride = 0},
          x.as<std::byte>() + begin * width, call.output().as<std::byte>() + begin * times * width);
    });
  });
}

template <class T>
KernelPointer make(KernelSetup& setup) {
  return std::make_unique<T>(setup);
}

}  // namespace

void add_convolution_kernels(KernelTable& table) {
  constexpr uint32_t kStridedImage = 1;
  constexpr uint32_t kStridedParts = kStridedImage | kAllInputs << StagedConv::kOtherParts;
  table.push_back({kOpId<FusedConv>, make_fast_convolution, kStridedImage});
  table.push_back({kOpId<StagedConv>, make<StagedConvolution>, kStridedParts});
  table.push_back({kOpId<ConvChain>, make<ChainedConvolutions>, kStridedImage});
  table.push_back({kOpId<QuantizedDepthwise>, make_quantized_depthwise});
  table.push_back({kOpId<RepeatChannels>, make_repeat_channels});
  for (const OpId op : {kOpId<Conv>, kOpId<ConvTranspose>}) {
    table.push_back({op, make_fast_convolution, kStridedImage, is_fast_convolution});
    table.push_back({op, make_general_convolution});
  }
}

}  // namespace azl::cpu
