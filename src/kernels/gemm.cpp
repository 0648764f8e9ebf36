// Cuts a product into blocks of results, which threads take one at a time. A block is as wide as
// keeps its part of the right operand in the second-level cache, and blocks follow one another
// along the columns, so that each can fetch the weights of the next.
//
// Where there are rows enough, each thread has a band of its own and reads all the weights. Its
// rows then stay in its cache from node to node, and it writes no line that another core has read,
// which saves more than the second reading costs.
#include "kernels/gemm.h"

#include <algorithm>

#include "base/integers.h"
#include "base/memory.h"
#include "kernels/dispatch.h"
#include "kernels/gemm_kernels.h"

namespace azl::kernels {
namespace {

constexpr int64_t kRightBlockElements = 24576;
constexpr int64_t kMostBlockRows = 264;

// A band has at least this many rows for each thread, within bounds, lest all of them together ask
// for weights faster than memory gives them.
constexpr int64_t kBandRowsPerThread = 8;
constexpr int64_t kLeastBandRows = 24;
constexpr int64_t kAmpleBandRows = 96;

// In multiply-adds, of which reading a weight costs as much as kRowsPerRead.
constexpr double kLeastTaskWork = 200'000;
constexpr int64_t kRowsPerRead = 5;

constexpr int64_t kTasksPerThread = 4;

// A block of a narrow product has enough rows to repay its copy of the right operand.
constexpr int64_t kLeastNarrowRows = 64;
constexpr int64_t kNarrowBlockElements = 32768;

// The smallest multiple of `unit` that cuts `total` into at most `parts`.
int64_t part_size(int64_t total, int64_t parts, int64_t unit) {
  return ceil_div(ceil_div(total, unit), parts) * unit;
}

int64_t wanted_tasks(const Gemm& product, const Threads& threads) {
  if (threads.count() == 1) return 1;
  const double work = static_cast<double>(product.rows + kRowsPerRead) *
                      static_cast<double>(product.columns) * static_cast<double>(product.depth);
  const double most = static_cast<double>(threads.count() * kTasksPerThread);
  return static_cast<int64_t>(std::clamp(work / kLeastTaskWork, 1.0, most));
}

int64_t band_count(int64_t rows, int64_t threads) {
  const int64_t least = std::clamp(kBandRowsPerThread * threads, kLeastBandRows, kAmpleBandRows);
  const int64_t busy = std::clamp<int64_t>(rows / least, 1, threads);
  return round_up(ceil_div(rows, kMostBlockRows), busy);
}

GemmBlock block_size(const Gemm& product, int64_t tasks, int64_t threads,
                     const GemmKernels& kernels) {
  const int64_t panels = ceil_div(product.columns, kernels.panel_width);
  int64_t across = std::min(tasks, panels);
  // Each band lays out an unpacked right operand anew.
  int64_t down = band_count(product.rows, product.packed != nullptr ? threads : 1);
  const bool reuses_right = product.rows > kernels.tile_rows || product.packed == nullptr;
  if (reuses_right) {
    const int64_t depth = std::min<int64_t>(product.depth, kernels.block_depth);
    const int64_t fitting =
        ceil_div(panels, ceil_div(kRightBlockElements, depth * kernels.panel_width));
    across = std::max(fitting, std::min(ceil_div(tasks, down), panels));
  }
  down = std::max(down, ceil_div(tasks, across));
  return {.rows = part_size(product.rows, down, kernels.tile_rows),
          .columns = part_size(product.columns, across, kernels.panel_width)};
}

// What block_size would find for a single task, without its divisions.
bool is_one_block(const Gemm& product, const GemmKernels& kernels) {
  if (product.rows <= kernels.tile_rows && product.packed != nullptr) return true;
  return product.rows <= kMostBlockRows && product.columns <= kernels.panel_width;
}

// With so few rows or columns, laying out the right operand would cost more than the product.
bool suits_dots(const Gemm& product, const GemmKernels& kernels) {
  return product.packed == nullptr && product.right.row_stride == 1 &&
         product.depth >= kernels.lanes && std::min(product.rows, product.columns) <= 3;
}

bool is_tiny(const Gemm& product) {
  if (product.packed != nullptr || (product.right.column_stride != 1 && product.columns > 1)) {
    return false;
  }
  const GemmKernels& kernels = active<GemmKernels>();
  const int64_t steps = product.rows * product.depth;
  return steps <= kMostTinySteps && !suits_dots(product, kernels) &&
         steps * ceil_div(product.columns, kernels.lanes) <= kMostTinySteps;
}

// A single panel of floats is a plain matrix.
bool suits_narrow(const Gemm& product, const GemmKernels& kernels) {
  const bool is_readable =
      product.packed == nullptr ||
      (product.packed->dtype() == DType::kFloat32 && product.columns <= kernels.panel_width);
  return product.columns <= kMostNarrowColumns && product.rows >= kLeastNarrowRows && is_readable &&
         product.result_stride == product.columns && product.epilogue.residual == nullptr &&
         product.epilogue.scale == nullptr && !suits_dots(product, kernels);
}

void multiply_narrow(Gemm product, const Threads& threads) {
  if (product.packed != nullptr) {
    product.right = {static_cast<const float*>(product.packed->data()),
                     round_up(product.columns, active<GemmKernels>().lanes)};
  }
  const int64_t grain = round_up(ceil_div(kNarrowBlockElements, product.depth + kMostNarrowColumns),
                                 kLeastNarrowRows);
  threads.for_each(ceil_div(product.rows, grain), [&](int64_t task) {
    const int64_t rows = std::min(grain, product.rows - task * grain);
    active<DirectGemmKernels>().narrow(product, {task * grain, 0, rows, product.columns});
  });
}

void multiply_in_blocks(const Gemm& product, const Threads& threads) {
  const GemmKernels& kernels = active<GemmKernels>();
  if (suits_narrow(product, kernels)) return multiply_narrow(product, threads);
  const auto multiply =
      suits_dots(product, kernels) ? active<DirectGemmKernels>().by_dots : kernels.multiply;
  const int64_t tasks = wanted_tasks(product, threads);
  if (tasks == 1 && is_one_block(product, kernels)) {
    multiply(product, {.rows = product.rows, .columns = product.columns});
    return;
  }
  const GemmBlock size =
      block_size(product, tasks, std::min<int64_t>(tasks, threads.count()), kernels);
  const int64_t across = ceil_div(product.columns, size.columns);
  const int64_t down = ceil_div(product.rows, size.rows);
  (tasks == 1 ? Threads() : threads).for_each(across * down, [&](int64_t task) {
    const int64_t row = task / across * size.rows;
    const int64_t column = task % across * size.columns;
    multiply(product, {row, column, std::min(size.rows, product.rows - row),
                       std::min(size.columns, product.columns - column)});
  });
}

bool is_transposed_times_vector(const Gemm& product) {
  const Epilogue& epilogue = product.epilogue;
  return product.columns == 1 && product.rows > 1 && product.packed == nullptr &&
         product.left.row_stride == 1 && product.left.column_stride != 1 &&
         product.result_stride == 1 && epilogue.bias == nullptr && epilogue.scale == nullptr &&
         (epilogue.residual == nullptr || epilogue.residual_row_stride == 1);
}

// The same results as a row, for which the matrix is read as it lies.
Gemm as_vector_times_matrix(const Gemm& product) {
  Gemm turned = product;
  turned.rows = 1;
  turned.columns = product.rows;
  turned.left = product.right.transposed();
  turned.right = product.left.transposed();
  turned.result_stride = product.rows;
  return turned;
}

void multiply_with_left_copied(Gemm product, const Threads& threads) {
  const Scratch copy(byte_size(DType::kFloat32, checked_multiply(product.rows, product.depth)));
  const Matrix left = product.left;
  const int64_t grain = round_up(ceil_div(kRightBlockElements, product.depth), 16);
  threads.for_ranges(product.rows, grain, [&](int64_t begin, int64_t end) {
    active<MatrixCopyKernels>().copy({.rows = end - begin,
                                      .columns = product.depth,
                                      .source = left.at(begin, 0),
                                      .row_stride = left.row_stride,
                                      .column_stride = left.column_stride,
                                      .target = copy.as<float>() + begin * product.depth,
                                      .target_stride = product.depth});
  });
  product.left = {copy.as<float>(), product.depth};
  multiply_in_blocks(product, threads);
}

}  // namespace

void gemm(const Gemm& product, const Threads& threads) {
  if (product.rows == 0 || product.columns == 0) return;
  if (product.depth == 0) {
    active<DirectGemmKernels>().of_nothing(product);
  } else if (is_tiny(product)) {
    active<DirectGemmKernels>().tiny(product);
  } else if (is_transposed_times_vector(product)) {
    gemm(as_vector_times_matrix(product), threads);
  } else if (product.left.column_stride != 1 && product.depth > 1) {
    multiply_with_left_copied(product, threads);
  } else {
    multiply_in_blocks(product, threads);
  }
}

}  // namespace azl::kernels
