// Softmax and norms of every type that computes in float32. Float64 is decomposed.
#include <algorithm>

#include "cpu/copy.h"
#include "cpu/kernel_table.h"
#include "cpu/passes/fuse_residual_norms.h"
#include "kernels/dispatch.h"
#include "kernels/gemm_kernels.h"
#include "kernels/interleave.h"
#include "kernels/normalize.h"
#include "ops/norm.h"
#include "ops/softmax.h"

namespace azl::cpu {
namespace {

constexpr int64_t kElementsPerTask = 1 << 13;
constexpr int64_t kColumnsPerStrip = 64;
constexpr int64_t kMostFewColumns = 12;
constexpr int64_t kLeastLongColumn = 64;

const kernels::NormalizeKernels& simd() {
  return kernels::active<kernels::NormalizeKernels>();
}

// A few long columns would leave most lanes idle, so they are turned into rows and back.
void softmax_as_rows(const float* x, float* y, int64_t size, int64_t columns, bool is_log) {
  const Scratch memory(size * columns * sizeof(float));
  auto* rows = memory.as<float>();
  if (columns <= kernels::kMostInterleavedWays) {
    const auto& interleave = kernels::active<kernels::InterleaveKernels>();
    const kernels::Interleaving job{sizeof(float), columns, size, size * int64_t{sizeof(float)}};
    interleave.to_planes(job, x, rows);
    simd().softmax_rows(rows, rows, columns, size, is_log);
    interleave.to_records(job, rows, y);
    return;
  }
  const auto copy = kernels::active<kernels::MatrixCopyKernels>().copy;
  copy({sizeof(float), columns, size, x, 1, columns, rows, size});
  simd().softmax_rows(rows, rows, columns, size, is_log);
  copy({sizeof(float), size, columns, rows, 1, size, y, columns});
}

void run_softmax(const Softmax& op, const KernelCall& call) {
  const TensorView& view = call.input(0);
  const DenseInput input(view, DType::kFloat32, call.threads());
  const DenseOutput output(call.output(), DType::kFloat32);
  const float* x = input.as<float>();
  float* y = output.as<float>();
  const int64_t size = view.dim(op.axis);
  const int64_t inner = product(view.dims.subspan(op.axis + 1));
  const int64_t strips = ceil_div(inner, kColumnsPerStrip);
  const int64_t grain = ceil_div(kElementsPerTask, size * std::min(inner, kColumnsPerStrip));
  call.threads().for_ranges(
      view.count / size / inner * strips, grain, [&](int64_t begin, int64_t end) {
        if (inner == 1) {
          simd().softmax_rows(x + begin * size, y + begin * size, end - begin, size, op.log);
          return;
        }
        for (int64_t task = begin; task < end; ++task) {
          const int64_t column = task % strips * kColumnsPerStrip;
          const int64_t offset = task / strips * size * inner + column;
          if (inner <= kMostFewColumns && size >= kLeastLongColumn) {
            softmax_as_rows(x + offset, y + offset, size, inner, op.log);
            continue;
          }
          simd().softmax_columns(x + offset, y + offset, std::min(kColumnsPerStrip, inner - column),
                                 size, inner, op.log);
        }
      });
  output.commit();
}

KernelPointer make_softmax(KernelSetup& setup) {
  return make_kernel([op = setup.op<Softmax>()](const KernelCall& call) { run_softmax(op, call); });
}

// An operand that may be omitted.
class OptionalFloats {
 public:
  OptionalFloats(const KernelCall& call, size_t i) {
    if (call.has_input(i)) input_.emplace(call.input(i), DType::kFloat32, call.threads());
  }

  const float* at(int64_t offset) const { return input_ ? input_->as<float>() + offset : nullptr; }

 private:
  std::optional<DenseInput> input_;
};

void run_norm(const Norm& op, const KernelCall& call) {
  const DenseInput x(call.input(0), DType::kFloat32, call.threads());
  const OptionalFloats gain(call, 1);
  const OptionalFloats bias(call, 2);
  const OptionalFloats residual(call, 3);
  const DenseOutput y(call.output(), DType::kFloat32);
  const int64_t size = call.input(0).dim(-1);
  call.threads().for_ranges(
      call.input(0).count / size, ceil_div(kElementsPerTask, size),
      [&](int64_t begin, int64_t end) {
        const int64_t offset = begin * size;
        simd().norm({.x = x.as<float>() + offset,
                     .residual = residual.at(offset),
                     .gain = gain.at(0),
                     .bias = bias.at(0),
                     .y = y.as<float>() + offset,
                     .sum = call.output_count() > 1 ? call.output(1).as<float>() + offset : nullptr,
                     .rows = end - begin,
                     .size = size,
                     .epsilon = static_cast<float>(op.epsilon),
                     .centre = op.centre});
      });
  y.commit();
}

KernelPointer make_norm(KernelSetup& setup) {
  const auto* fused = setup.node().as<ResidualNorm>();
  const Norm op = fused != nullptr ? fused->norm : setup.op<Norm>();
  return make_kernel([op](const KernelCall& call) { run_norm(op, call); });
}

}  // namespace

void add_normalization_kernels(KernelTable& table) {
  table.push_back({.op = kOpId<Softmax>, .make = make_softmax, .accepts = computes_in_float32});
  table.push_back({.op = kOpId<Norm>, .make = make_norm, .accepts = computes_in_float32});
  table.push_back({.op = kOpId<ResidualNorm>, .make = make_norm});
}

}  // namespace azl::cpu
