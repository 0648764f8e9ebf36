// The gradient of the left operand of a product with block-quantised weights. A task is a stripe of
// the result's columns. It decodes its part of the weights a slice of rows at a time, into a buffer
// that stays in the second-level cache while all the rows of the gradient go by.
#include <algorithm>

#include "base/memory.h"
#include "cpu/copy.h"
#include "cpu/ops/backward/kernels.h"
#include "kernels/gemm.h"
#include "ops/backward.h"

namespace azl::cpu {
namespace {

constexpr int64_t kStripeColumns = 64;
constexpr int64_t kSliceRows = 512;

struct Blocks {
  const uint8_t* codes;
  const float* scales;
  const float* zeros;  // May be null.
  int64_t size;
};

// Blocks are numbered through the rows.
template <int kBits>
void decode(const Blocks& blocks, int64_t first, int64_t count, float* target) {
  constexpr int kCodesPerByte = 8 / kBits;
  const int64_t bytes = blocks.size / kCodesPerByte;
  for (int64_t block = first; block < first + count; ++block) {
    const float scale = blocks.scales[block];
    const float zero = blocks.zeros != nullptr ? blocks.zeros[block] : 1 << (kBits - 1);
    for (const uint8_t byte : std::span(blocks.codes + block * bytes, bytes)) {
      for (int i = 0; i < kCodesPerByte; ++i) {
        *target++ = (static_cast<float>((byte >> (i * kBits)) % (1 << kBits)) - zero) * scale;
      }
    }
  }
}

void run_block_matmul_gradient(const BlockMatMul& op, const KernelCall& call) {
  const DenseInput scales(call.input(1), DType::kFloat32, call.threads());
  std::optional<DenseInput> zeros;
  if (call.has_input(2)) zeros.emplace(call.input(2), DType::kFloat32, call.threads());
  const Blocks blocks = {call.input(0).as<uint8_t>(), scales.as<float>(),
                         zeros ? zeros->as<float>() : nullptr, op.block_size};
  const auto decode_blocks = op.bits == 2 ? decode<2> : op.bits == 4 ? decode<4> : decode<8>;
  const int64_t weight_rows = call.input(0).dim(0);
  const int64_t row_blocks = call.input(0).dim(1);
  const int64_t columns = call.output().dim(-1);
  const int64_t stripe_blocks = ceil_div(kStripeColumns, op.block_size);

  call.threads().for_each(ceil_div(row_blocks, stripe_blocks), [&](int64_t stripe) {
    const int64_t first = stripe * stripe_blocks;
    const int64_t count = std::min(stripe_blocks, row_blocks - first);
    const int64_t width = count * op.block_size;
    const Scratch weights(std::min(kSliceRows, weight_rows) * width * sizeof(float));
    float* result = call.output().as<float>() + first * op.block_size;
    for (int64_t row = 0; row == 0 || row < weight_rows; row += kSliceRows) {
      const int64_t depth = std::min(kSliceRows, weight_rows - row);
      for (int64_t i = 0; i < depth; ++i) {
        decode_blocks(blocks, (row + i) * row_blocks + first, count,
                      weights.as<float>() + i * width);
      }
      kernels::gemm(
          {.rows = call.output().count / columns,
           .columns = std::min(width, columns - first * op.block_size),
           .depth = depth,
           .left = {call.input(3).as<float>() + row, weight_rows},
           .right = {weights.as<float>(), width},
           .result = result,
           .result_stride = columns,
           .epilogue = {.residual = row > 0 ? result : nullptr, .residual_row_stride = columns}});
    }
  });
}

}  // namespace

KernelPointer make_block_matmul_gradient(KernelSetup& setup) {
  return make_kernel([op = setup.op<BlockMatMulGradient>().product](const KernelCall& call) {
    run_block_matmul_gradient(op, call);
  });
}

}  // namespace azl::cpu
