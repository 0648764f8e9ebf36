// Each output pixel's inputs are copied out in the order of the weights, and one matrix product
// does the rest.
#include "kernels/convolution/unpacked.h"

#include <algorithm>

#include "base/memory.h"
#include "kernels/gemm.h"

namespace azl::kernels {
namespace {

constexpr int64_t kMostUnpackedPixels = 64;

// Copying an input takes as long as a few dozen products with it.
constexpr int64_t kFewestUnpackedOutputs = 64;

// Null where the tap falls on padding.
const float* input_under(const FilterShape& shape, const ConvProblem& problem, int64_t pixel,
                         int64_t tap) {
  int64_t offset = 0;
  for (int i = kConvAxes - 1; i >= 0; --i) {
    const FilterAxis& axis = shape.axes[i];
    const int64_t outputs = problem.to.axes[i].size;
    const int64_t at =
        pixel % outputs * axis.stride + tap % axis.size * axis.dilation - problem.padding[i];
    if (at < 0 || at >= problem.from.axes[i].size) return nullptr;
    offset += at * problem.from.axes[i].stride;
    pixel /= outputs;
    tap /= axis.size;
  }
  return problem.input + pixel * problem.from.batch.stride + offset;
}

void copy_patch(const FilterShape& shape, const ConvProblem& problem, int64_t pixel, float* patch) {
  const int64_t taps = shape.taps();
  const int64_t inputs = shape.inputs;
  const int64_t stride = problem.from.channel_stride;
  std::fill_n(patch, shape.depth(), 0);
  for (int64_t tap = 0; tap < taps; ++tap) {
    const float* source = input_under(shape, problem, pixel, tap);
    if (source == nullptr) continue;
    for (int64_t i = 0; i < inputs; ++i) patch[i * taps + tap] = source[i * stride];
  }
}

}  // namespace

bool suits_unpacked_weights(const FilterShape& shape, const ImageLayout& output) {
  return shape.groups == 1 && shape.outputs >= kFewestUnpackedOutputs &&
         output.pixels() <= kMostUnpackedPixels;
}

void convolve_unpacked(const FilterShape& shape, const float* weights, const ConvProblem& problem,
                       const Threads& threads) {
  constexpr int64_t kTaskInputs = 16 << 10;
  const int64_t pixels = problem.to.pixels();
  const int64_t depth = shape.depth();
  const Scratch memory(checked_multiply(pixels * sizeof(float), depth));
  auto* patches = memory.as<float>();
  threads.for_ranges(pixels, ceil_div(kTaskInputs, depth), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) copy_patch(shape, problem, i, patches + i * depth);
  });
  Epilogue epilogue = problem.epilogue;
  epilogue.residual_row_stride = shape.outputs;
  gemm({.rows = pixels,
        .columns = shape.outputs,
        .depth = depth,
        .left = {patches, depth},
        .right = {weights, 1, depth},
        .result = problem.output,
        .result_stride = shape.outputs,
        .epilogue = epilogue},
       threads);
}

}  // namespace azl::kernels
