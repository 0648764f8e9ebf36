// Packs constant operands. The source is read in chunks that are contiguous in it, and each chunk's
// pages are released before the next is read, so that a mapped weight is never resident twice.
#include <algorithm>
#include <cstring>

#include "kernels/dispatch.h"
#include "kernels/gemm.h"
#include "kernels/gemm_kernels.h"
#include "kernels/weight_tensor.h"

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

int64_t PackedMatrix::size(int64_t depth, int64_t columns) {
  return checked_multiply(depth, padded_columns(columns));
}

std::string PackedMatrix::format() {
  return formatted("{} panels", to_string(active_isa()));
}

PackedMatrix::PackedMatrix(Tensor panels, int64_t depth, int64_t columns, int64_t offset)
    : panels_(std::move(panels)), depth_(depth), columns_(columns) {
  AZL_ASSERT(can_hold(dtype()) && offset + size(depth, columns) <= panels_.count());
  data_ = static_cast<std::byte*>(panels_.data()) + byte_size(dtype(), offset);
}

PackedMatrix::PackedMatrix(DType dtype, int64_t depth, int64_t columns)
    : PackedMatrix(weight_tensor(dtype, size(depth, columns)), depth, columns) {}

void PackedMatrix::clear_padding() {
  const int64_t padding = padded_columns(columns_) - columns_;
  if (padding == 0) return;
  const int64_t used = columns_ % active<GemmKernels>().panel_width;
  const int64_t element_size = byte_size(dtype());
  std::byte* last_panel = data_ + (columns_ - used) * depth_ * element_size;
  for (int64_t k = 0; k < depth_; ++k) {
    std::memset(last_panel + (k * (used + padding) + used) * element_size, 0,
                padding * element_size);
  }
}

void PackedMatrix::fill(int64_t first_column, const TensorView& source, const Storage* storage,
                        const Threads& threads) {
  AZL_ASSERT(source.dtype == dtype() && source.rank() == 2 && source.dim(0) == depth_);
  const int64_t columns = source.dim(1);
  AZL_ASSERT(first_column + columns <= columns_);
  if (depth_ == 0 || columns == 0) return;
  if (first_column + columns == columns_) clear_padding();

  const Packing packing{.source = source.as<const std::byte>(),
                        .row_stride = source.stride(0),
                        .column_stride = source.stride(1),
                        .element_size = byte_size(dtype()),
                        .panels = data_,
                        .depth = depth_,
                        .total_columns = padded_columns(columns_),
                        .first_column = first_column};
  const int outer = source.stride(1) == 1 ? 0 : 1;
  const int64_t lines = source.dim(outer);
  const int64_t line_size = source.dim(1 - outer);
  const bool is_contiguous = source.stride(1 - outer) == 1 && source.stride(outer) >= line_size;
  const int64_t chunk_lines =
      round_up(ceil_div(kChunkBytes, byte_size(dtype(), line_size)), kTaskDepth);
  for (int64_t line = 0; line < lines; line += chunk_lines) {
    const int64_t count = std::min(chunk_lines, lines - line);
    packing.copy_in_parallel(
        outer == 0 ? GemmBlock{line, 0, count, columns} : GemmBlock{0, line, depth_, count},
        threads);
    if (storage == nullptr || !is_contiguous) continue;
    storage->release_pages(packing.source + byte_size(dtype(), line * source.stride(outer)),
                           byte_size(dtype(), (count - 1) * source.stride(outer) + line_size));
  }
}

}  // namespace azl::kernels
