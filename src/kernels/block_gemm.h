// Products of float32 rows with weights that are quantised in blocks along the depth, and stay so.
// The results have the same bits for any number of threads.
#pragma once

#include <cstdint>
#include <string>

#include "base/threads.h"
#include "kernels/epilogue.h"
#include "tensor/tensor.h"

namespace azl::kernels {

// The packed form is panels of two vectors of columns, each a record for every block, so a thread
// reads one stream. A record has the codes, then the scales, then the zero points if there are any.
//
// The codes are words, one for each column. Byte j of a word holds, from its low bits up, those of
// depths j, j + 4, j + 8...: a shift and a mask give the four bytes of a dot product, and a lane is
// one column throughout, so nothing is ever summed across lanes.
struct BlockLayout {
  int bits;
  int64_t block_size;  // A multiple of 16.
  int64_t depth;
  int64_t columns;
  DType scale_type;  // float32 or float16.
  DType zero_type;   // The same, or kUndefined where every zero point is 2^(bits - 1).

  int64_t blocks() const { return ceil_div(depth, block_size); }

  // The bytes that one column takes of a record.
  int64_t code_bytes() const { return block_size * bits / 8; }
  int64_t scale_bytes() const { return scale_type == DType::kFloat16 ? 2 : 4; }
  int64_t zero_bytes() const {
    return zero_type == DType::kUndefined ? 0 : zero_type == DType::kFloat16 ? 2 : 4;
  }
  int64_t record_bytes() const { return code_bytes() + scale_bytes() + zero_bytes(); }

  // Names the layout, which depends on the instruction set.
  std::string format() const;
};

// Dense, with a row for each column of the product, and not necessarily aligned. The codes are a
// stream of bits, the lowest first.
struct BlockWeights {
  const uint8_t* codes;
  const uint8_t* scales;
  const uint8_t* zeros;
};

Tensor pack_blocks(const BlockLayout& layout, const BlockWeights& weights, const Threads& threads);

// result = epilogue(left * weights), all dense.
struct BlockGemm {
  BlockLayout layout;
  const uint8_t* packed;
  int64_t rows;
  const float* left;
  bool quantizes_left;  // To int8, with a scale for each block.
  float* result;
  Epilogue epilogue;
};

void block_gemm(const BlockGemm& product, const Threads& threads);

// ---- Between the driver and the SIMD routines ----

// One block of a quantised left row.
struct LeftBlock {
  float scale;
  float sum;  // Of its codes.
};

// Some rows times one panel. The rows are padded with zeros to whole blocks.
struct BlockTask {
  const BlockLayout* layout;
  const uint8_t* panel;
  int64_t rows;
  int64_t columns;
  const float* left;
  const int8_t* left_codes;
  const LeftBlock* left_blocks;
  float* result;
  Epilogue epilogue;
};

struct BlockGemmKernels {
  int64_t panel_width;

  // The depth is whole blocks.
  void (*quantize_row)(const float* row, int64_t depth, int64_t block_size, int8_t* codes,
                       LeftBlock* blocks);
  void (*multiply_floats)(const BlockTask& task);
  void (*multiply_codes)(const BlockTask& task);
};

}  // namespace azl::kernels
