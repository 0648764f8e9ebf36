// A block of left rows stays in the second-level cache while the threads divide the panels.
#include "kernels/block_gemm.h"

#include <algorithm>
#include <cstring>

#include "kernels/dispatch.h"
#include "kernels/weight_tensor.h"

namespace azl::kernels {
namespace {

constexpr int64_t kMostBlockBytes = 384 * 1024;
constexpr int64_t kLeastBlockRows = 48;  // Enough to pay for decoding a panel.
constexpr int64_t kProductsPerTask = 1 << 16;

// Exchanges the bits under `mask` with those `distance` above them.
uint32_t swap_bits(uint32_t word, uint32_t mask, int distance) {
  const uint32_t difference = (word ^ (word >> distance)) & mask;
  return word ^ difference ^ (difference << distance);
}

// Moves code k of a word to byte k % 4, as the (k / 4)th from the bottom: a transposition.
uint32_t interleaved(uint32_t word, int bits) {
  if (bits == 4) return swap_bits(swap_bits(word, 0x0000FF00, 8), 0x00F000F0, 4);
  if (bits == 2) return swap_bits(swap_bits(word, 0x0000F0F0, 12), 0x00CC00CC, 6);
  return word;
}

void pack_column(const BlockLayout& layout, const BlockWeights& weights, int64_t column,
                 int64_t width, uint8_t* panel) {
  const int64_t lane = column % width;
  const int64_t words = layout.code_bytes() / 4;
  const int bits = layout.bits;
  for (int64_t block = 0, blocks = layout.blocks(); block < blocks; ++block) {
    const int64_t index = column * blocks + block;
    uint8_t* next = panel + block * layout.record_bytes() * width;
    for (int64_t i = 0; i < words; ++i, next += 4 * width) {
      uint32_t word = 0;
      std::memcpy(&word, weights.codes + (index * words + i) * 4, 4);
      word = interleaved(word, bits);
      std::memcpy(next + 4 * lane, &word, 4);
    }
    const auto append = [&](const uint8_t* source, int64_t bytes) {
      if (bytes == 2) std::memcpy(next + 2 * lane, source + 2 * index, 2);
      if (bytes == 4) std::memcpy(next + 4 * lane, source + 4 * index, 4);
      next += bytes * width;
    };
    append(weights.scales, layout.scale_bytes());
    append(weights.zeros, layout.zero_bytes());
  }
}

// The left rows of `product` are whole blocks.
void multiply_rows(const BlockGemm& product, int64_t first_row, int64_t rows,
                   const Threads& threads) {
  const BlockGemmKernels& kernels = active<BlockGemmKernels>();
  const BlockLayout& layout = product.layout;
  const int64_t blocks = layout.blocks();
  const int64_t depth = blocks * layout.block_size;
  const float* left = product.left + first_row * depth;

  const int64_t quantized_rows = product.quantizes_left ? rows : 0;
  const Scratch codes(quantized_rows * depth);
  const Scratch terms(quantized_rows * blocks * sizeof(LeftBlock));
  threads.for_ranges(quantized_rows, ceil_div(16384, depth), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      kernels.quantize_row(left + row * depth, depth, layout.block_size,
                           codes.as<int8_t>() + row * depth, terms.as<LeftBlock>() + row * blocks);
    }
  });

  const auto multiply = product.quantizes_left ? kernels.multiply_codes : kernels.multiply_floats;
  const int64_t width = kernels.panel_width;
  const int64_t grain = ceil_div(kProductsPerTask, rows * depth * width);
  threads.for_ranges(ceil_div(layout.columns, width), grain, [&](int64_t begin, int64_t end) {
    for (int64_t column = begin * width; column < end * width; column += width) {
      multiply({.layout = &layout,
                .panel = product.packed + column * blocks * layout.record_bytes(),
                .rows = rows,
                .columns = std::min(width, layout.columns - column),
                .left = left,
                .left_codes = codes.as<int8_t>(),
                .left_blocks = terms.as<LeftBlock>(),
                .result = product.result + first_row * layout.columns + column,
                .epilogue = product.epilogue.at(first_row, column)});
    }
  });
}

void multiply_whole_blocks(const BlockGemm& product, int64_t depth, const Threads& threads) {
  const int64_t row_bytes = depth * (product.quantizes_left ? 1 : 4);
  const int64_t most = std::max(kMostBlockBytes / row_bytes, kLeastBlockRows);
  const int64_t size = round_up(ceil_div(product.rows, ceil_div(product.rows, most)), 24);
  for (int64_t row = 0; row < product.rows; row += size) {
    multiply_rows(product, row, std::min(size, product.rows - row), threads);
  }
}

}  // namespace

std::string BlockLayout::format() const {
  return formatted("block panels {} of {} bits by {}", active<BlockGemmKernels>().panel_width, bits,
                   block_size);
}

Tensor pack_blocks(const BlockLayout& layout, const BlockWeights& weights, const Threads& threads) {
  const int64_t width = active<BlockGemmKernels>().panel_width;
  const int64_t panels = ceil_div(layout.columns, width);
  const int64_t size = layout.blocks() * layout.record_bytes() * width;
  Tensor packed = weight_tensor(DType::kUint8, checked_multiply(panels, size));
  threads.for_ranges(panels, ceil_div(65536, size), [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      uint8_t* panel = packed.values<uint8_t>().data() + index * size;
      const int64_t last = std::min((index + 1) * width, layout.columns);
      if (last % width != 0) std::memset(panel, 0, size);
      for (int64_t column = index * width; column < last; ++column) {
        pack_column(layout, weights, column, width, panel);
      }
    }
  });
  return packed;
}

void block_gemm(const BlockGemm& product, const Threads& threads) {
  const int64_t depth = product.layout.depth;
  AZL_ASSERT(depth > 0);
  if (product.rows == 0) return;
  const int64_t padded_depth = round_up(depth, product.layout.block_size);
  if (padded_depth == depth) return multiply_whole_blocks(product, depth, threads);
  const Scratch rows(byte_size(DType::kFloat32, checked_multiply(product.rows, padded_depth)));
  for (int64_t row = 0; row < product.rows; ++row) {
    float* target = rows.as<float>() + row * padded_depth;
    std::fill(std::copy_n(product.left + row * depth, depth, target), target + padded_depth, 0.0F);
  }
  BlockGemm padded = product;
  padded.left = rows.as<float>();
  multiply_whole_blocks(padded, padded_depth, threads);
}

}  // namespace azl::kernels
