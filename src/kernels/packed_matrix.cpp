// Packs constant operands. The source is read in chunks that are contiguous in it, and each chunk's
// pages are released before the next is read, so that a mapped weight is never resident twice.
#include <algorithm>
#include <cstring>

#include "kernels/dispatch.h"
#include "kernels/gemm.h"
#include "kernels/gemm_kernels.h"

namespace azl::kernels {
namespace {

constexpr int64_t kChunkBytes = int64_t{8} << 20;

// A task's source and target fit in the second-level cache together.
constexpr int64_t kTaskDepth = 64;
constexpr int64_t kTaskColumns = 512;

int64_t padded_columns(int64_t columns) {
  const int lanes = active<GemmKernels>().lanes;
  return checked_multiply(ceil_div(columns, lanes), lanes);
}

// One source on its way into the panels. Its rows are steps along the depth.
struct Packing {
  const std::byte* source;
  int64_t row_stride;
  int64_t column_stride;
  int64_t element_size;
  std::byte* panels;
  int64_t depth;
  int64_t total_columns;  // With the padding.
  int64_t first_column;

  void copy(const GemmBlock& part) const {
    const int64_t width = active<GemmKernels>().panel_width;
    for (int64_t column = part.column; column < part.column + part.columns;) {
      const int64_t within = (first_column + column) % width;
      const int64_t panel = first_column + column - within;
      const int64_t stride = std::min(width, total_columns - panel);
      const int64_t count = std::min(width - within, part.column + part.columns - column);
      active<MatrixCopyKernels>().copy(
          {element_size, part.rows, count,
           source + (part.row * row_stride + column * column_stride) * element_size, row_stride,
           column_stride, panels + (panel * depth + part.row * stride + within) * element_size,
           stride});
      column += count;
    }
  }

  // Tasks go down the depth first, so that each thread is the first to touch its own pages.
  void copy_in_parallel(const GemmBlock& chunk, const Threads& threads) const {
    const bool transposed = column_stride != 1;
    const int64_t task_rows = transposed ? kTaskColumns : kTaskDepth;
    const int64_t task_columns = transposed ? kTaskDepth : kTaskColumns;
    const int64_t down = ceil_div(chunk.rows, task_rows);
    threads.for_each(down * ceil_div(chunk.columns, task_columns), [&](int64_t task) {
      const int64_t row = task % down * task_rows;
      const int64_t column = task / down * task_columns;
      copy({chunk.row + row, chunk.column + column, std::min(task_rows, chunk.rows - row),
            std::min(task_columns, chunk.columns - column)});
    });
  }
};

}  // namespace

bool PackedMatrix::can_hold(DType dtype) {
  return dtype == DType::kFloat32 || dtype == DType::kFloat16 || dtype == DType::kBfloat16;
}

PackedMatrix::PackedMatrix(DType dtype, int64_t depth, int64_t columns)
    : panels_(dtype, {checked_multiply(depth, padded_columns(columns))}),
      depth_(depth),
      columns_(columns) {
  AZL_ASSERT(can_hold(dtype));
  const int64_t padded = padded_columns(columns);
  if (padded == columns || depth == 0) return;
  const int64_t last_panel = columns - columns % active<GemmKernels>().panel_width;
  std::memset(static_cast<std::byte*>(panels_.data()) + byte_size(dtype, last_panel * depth), 0,
              byte_size(dtype, (padded - last_panel) * depth));
}

PackedMatrix::PackedMatrix(const Tensor& source, bool transposed, const Threads& threads)
    : PackedMatrix(source.dtype(), source.dims().at(transposed ? 1 : 0),
                   source.dims().at(transposed ? 0 : 1)) {
  fill(0, source, transposed, threads);
}

void PackedMatrix::fill(int64_t first_column, const Tensor& source, bool transposed,
                        const Threads& threads) {
  AZL_ASSERT(source.dtype() == dtype() && source.rank() == 2);
  const int64_t lines = source.dims()[0];
  const int64_t line_size = source.dims()[1];
  const int64_t columns = transposed ? lines : line_size;
  AZL_ASSERT((transposed ? line_size : lines) == depth_ && first_column + columns <= columns_);
  if (source.count() == 0) return;

  const Packing packing{.source = static_cast<const std::byte*>(source.data()),
                        .row_stride = transposed ? 1 : line_size,
                        .column_stride = transposed ? line_size : 1,
                        .element_size = byte_size(dtype()),
                        .panels = static_cast<std::byte*>(panels_.data()),
                        .depth = depth_,
                        .total_columns = padded_columns(columns_),
                        .first_column = first_column};
  const int64_t line_bytes = byte_size(dtype(), line_size);
  const int64_t chunk_lines = round_up(ceil_div(kChunkBytes, line_bytes), kTaskDepth);
  for (int64_t line = 0; line < lines; line += chunk_lines) {
    const int64_t count = std::min(chunk_lines, lines - line);
    packing.copy_in_parallel(
        transposed ? GemmBlock{0, line, depth_, count} : GemmBlock{line, 0, count, columns},
        threads);
    if (source.storage()) {
      source.storage()->release_pages(packing.source + line * line_bytes, count * line_bytes);
    }
  }
}

}  // namespace azl::kernels
