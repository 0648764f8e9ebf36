// One block of a matrix product.
//
// The block is computed in passes over slices of the depth. A pass's part of the right operand
// stays in the second-level cache while strips of six rows of the left go by, each staying in the
// first level as it crosses the panels. Under that arithmetic the strips fetch, a share each, the
// weights of the next pass. Between passes the sums wait in a dense buffer.
//
// With one strip nothing is reused, so there is a single pass that streams the weights as they lie.
#include <algorithm>
#include <cstring>

#include "base/compiler.h"
#include "base/integers.h"
#include "base/memory.h"
#include "kernels/gemm_kernels.h"
#include "kernels/simd/tile.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {
namespace {

// Two blocks of 64 columns fit in the second-level cache, which is larger where there is AVX-512.
constexpr int kMostBlockDepth = kIsa == Isa::kAvx512 ? 768 : 384;

// Up to this many rows, a right operand that is not packed is read where it lies.
constexpr int64_t kFewRows = 2 * kTileRows;

// Up to this many rows, each strip decodes 16-bit weights for itself. With more, the first strip
// keeps what it decodes for the others.
constexpr int64_t kMostRowsDecoding =
    kIsa == Isa::kBaseline || kIsa == Isa::kSse4 ? kTileRows : 4 * kTileRows;

// A single row takes this many panels at once, to have enough sums in flight.
constexpr int kPanelsForOneRow = 4 / kTileVectors;
constexpr int kRowWidth = kPanelsForOneRow * kPanelWidth;

// How far ahead of its use a streamed weight is fetched.
constexpr int64_t kStreamAheadBytes = 4096;

// A matrix up to this size is likely to be in the second-level cache. Fetching ahead would only
// take from that cache's bandwidth, of which a few rows need most.
constexpr int64_t kMostCachedElements = 65536;

// A tile this deep has time to fetch its residual and the place for its results.
constexpr int64_t kLeastDepthToFetchResults = 64;

// Panels of equal width, from some step of the depth on.
template <class Weight>
struct Panels {
  const Weight* data = nullptr;
  int64_t step_stride = 0;
  int64_t panel_stride = 0;
};

// Either whole panels or the one narrow panel at the edge.
struct Pass {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  const float* left = nullptr;
  int64_t left_stride = 0;
  const float* earlier_sums = nullptr;
  int64_t earlier_stride = 0;
  float* target = nullptr;
  int64_t target_stride = 0;
  Epilogue epilogue;

  // The weights to fetch, with strides in bytes. As an integer, since they may lie past the end.
  uintptr_t next = 0;
  int64_t next_step_bytes = 0;
  int64_t next_panel_bytes = 0;

  float* decoded = nullptr;  // Where a strip of Kept weights leaves its panels.
};

// A 16-bit weight whose value is stored as it is used.
template <class Weight>
struct Kept {
  Weight stored;
};

template <class Weight>
constexpr bool kIsKept = false;

template <class Weight>
constexpr bool kIsKept<Kept<Weight>> = true;

template <int kLines>
HWY_INLINE void fetch_lines(uintptr_t address) {
  AZL_UNROLL for (int line = 0; line < kLines; ++line) {
    prefetch_to_l2(reinterpret_cast<const void*>(address + line * kCacheLine));
  }
}

template <int kLines, int kRows, class Weight>
HWY_INLINE void multiply_and_keep(Tile<kRows, kTileVectors>& tile,
                                  const float* const (&left)[kRows], const Kept<Weight>* right,
                                  float* decoded, int64_t depth, Prefetch prefetch) {
  for (int64_t k = 0; k < depth; ++k, right += kPanelWidth, decoded += kPanelWidth) {
    fetch_lines<kLines>(reinterpret_cast<uintptr_t>(prefetch.start) + k * prefetch.step);
    Floats weights[kTileVectors];
    AZL_UNROLL for (int v = 0; v < kTileVectors; ++v) {
      weights[v] = load_weights(&right[v * kLanes].stored);
      store(weights[v], decoded + v * kLanes);
    }
    AZL_UNROLL for (int row = 0; row < kRows; ++row) {
      const Floats x = splat(left[row][k]);
      AZL_UNROLL for (int v = 0; v < kTileVectors; ++v) {
        tile.sums[row][v] = hn::MulAdd(x, weights[v], tile.sums[row][v]);
      }
    }
  }
}

HWY_INLINE bool does_nothing(const Epilogue& epilogue) {
  return epilogue.bias == nullptr && epilogue.residual == nullptr && epilogue.scale == nullptr &&
         epilogue.activation.kind == Activation::Kind::kNone;
}

template <int kRows, int kVectors>
HWY_INLINE void fetch_tile(const float* corner, int64_t stride) {
  for (int row = 0; row < kRows; ++row) {
    AZL_UNROLL for (int at = 0; at < kVectors * kLanes; at += kCacheLine / sizeof(float)) {
      prefetch_to_l2(corner + row * stride + at);
    }
  }
}

template <int kRows, int kVectors, class Weight>
HWY_INLINE void multiply_tile(const Pass& pass, int64_t row, int64_t column, const Weight* right,
                              int64_t right_stride, Prefetch prefetch) {
  constexpr int kLines = ceil_div(kVectors * kLanes * sizeof(Weight), kCacheLine);
  float* target = pass.target + row * pass.target_stride + column;
  if (pass.depth >= kLeastDepthToFetchResults) {
    fetch_tile<kRows, kVectors>(target, pass.target_stride);
    if (const float* residual = pass.epilogue.at(row, column).residual) {
      fetch_tile<kRows, kVectors>(residual, pass.epilogue.residual_row_stride);
    }
  }

  Tile<kRows, kVectors> tile;
  if (pass.earlier_sums == nullptr) {
    tile.clear();
  } else {
    tile.load(pass.earlier_sums + row * pass.earlier_stride + column, pass.earlier_stride);
  }
  const float* left[kRows];
  AZL_UNROLL for (int i = 0; i < kRows; ++i) left[i] = pass.left + (row + i) * pass.left_stride;
  if constexpr (kIsKept<Weight>) {
    multiply_and_keep<kLines>(tile, left, right, pass.decoded + column * pass.depth, pass.depth,
                              prefetch);
  } else {
    tile.template multiply_add<Weight, kLines>(left, right, right_stride, pass.depth, prefetch);
  }

  const Epilogue epilogue = pass.epilogue.at(row, column);
  const int64_t columns = std::min<int64_t>(pass.columns, kPanelWidth);
  constexpr bool kIsUsual = kRows == kTileRows || kVectors == kTileVectors;
  if constexpr (kRows == 1 || (kIsUsual && !kIsKept<Weight>)) {
    tile.finish(epilogue, target, pass.target_stride, columns);
  } else if (does_nothing(pass.epilogue) && columns == kVectors * kLanes) {
    tile.store(target, pass.target_stride);
  } else {
    tile.finish_through_memory(epilogue, target, pass.target_stride, columns);
  }
}

// Strips of one height, and their shares of the weights to fetch.
struct Strips {
  int64_t row = 0;
  int64_t count = 0;
  uintptr_t fetch = 0;
  int64_t fetch_step = 0;
};

template <int kRows, int kVectors, class Weight>
HWY_NOINLINE void multiply_strips(const Pass& pass, Panels<Weight> right, const Strips& strips) {
  for (int64_t strip = 0; strip < strips.count; ++strip) {
    const uintptr_t fetch = strips.fetch + strip * strips.fetch_step * pass.depth;
    for (int64_t panel = 0; panel * kPanelWidth < pass.columns; ++panel) {
      const auto* ahead = reinterpret_cast<const void*>(fetch + panel * pass.next_panel_bytes);
      multiply_tile<kRows, kVectors>(pass, strips.row + strip * kRows, panel * kPanelWidth,
                                     right.data + panel * right.panel_stride, right.step_stride,
                                     {ahead, strips.fetch_step});
    }
  }
}

// The last two strips are of about one height, as a very short one would wait for the cache.
int64_t strip_height(int64_t rows_left) {
  if (rows_left <= kTileRows) return rows_left;
  return rows_left < 2 * kTileRows ? (rows_left + 1) / 2 : kTileRows;
}

Strips first_strip(const Pass& pass) {
  return {.count = 1,
          .fetch = pass.next,
          .fetch_step = ceil_div(pass.next_step_bytes, ceil_div(pass.rows, kTileRows))};
}

// Only floats come in narrow panels.
template <class Weight>
void run_pass(const Pass& pass, Panels<Weight> right, int64_t strips_done = 0) {
  Strips strips = first_strip(pass);
  strips.row = strips_done * kTileRows;
  strips.fetch += strips_done * strips.fetch_step * pass.depth;
  while (strips.row < pass.rows) {
    const int64_t height = strip_height(pass.rows - strips.row);
    strips.count = std::max<int64_t>((pass.rows - strips.row) / kTileRows - 1, 1);
    with_count<kTileRows>(height, [&](auto rows) HWY_ATTR {
      constexpr int kRows = decltype(rows)::value;
      if constexpr (std::is_same_v<Weight, float>) {
        with_count<kTileVectors>(ceil_div(pass.columns, kLanes), [&](auto vectors) HWY_ATTR {
          multiply_strips<kRows, decltype(vectors)::value>(pass, right, strips);
        });
      } else {
        multiply_strips<kRows, kTileVectors>(pass, right, strips);
      }
    });
    strips.row += strips.count * height;
    strips.fetch += strips.count * strips.fetch_step * pass.depth;
  }
}

// One row by `columns` of packed weights, a multiple of kRowWidth, over the whole depth.
template <class Weight, bool kStreams>
HWY_NOINLINE void multiply_row(const Gemm& product, int64_t row, int64_t first, int64_t columns) {
  constexpr int kLines = kStreams ? ceil_div(kPanelWidth * sizeof(Weight), kCacheLine) : 0;
  const int64_t depth = product.depth;
  const float* const left[] = {product.left.at(row, 0)};
  float* target = product.result + row * product.result_stride;
  for (int64_t column = first; column < first + columns; column += kRowWidth) {
    const Weight* right = static_cast<const Weight*>(product.packed->data()) + column * depth;
    Tile<1, kTileVectors> tiles[kPanelsForOneRow];
    AZL_UNROLL for (int i = 0; i < kPanelsForOneRow; ++i) tiles[i].clear();
    _Pragma("GCC unroll 2") for (int64_t k = 0; k < depth; ++k) {
      AZL_UNROLL for (int i = 0; i < kPanelsForOneRow; ++i) {
        const Weight* weights = right + (i * depth + k) * kPanelWidth;
        fetch_lines<kLines>(reinterpret_cast<uintptr_t>(weights) +
                            kStreamAheadBytes / kPanelsForOneRow);
        tiles[i].step(left, k, weights);
      }
    }
    AZL_UNROLL for (int i = 0; i < kPanelsForOneRow; ++i) {
      const int64_t at = column + i * kPanelWidth;
      tiles[i].finish(product.epilogue.at(row, at), target + at, 0);
    }
  }
}

// The pass that would do the block's whole depth.
Pass whole_pass(const Gemm& product, const GemmBlock& block) {
  return {.rows = block.rows,
          .columns = block.columns,
          .depth = product.depth,
          .left = product.left.at(block.row, 0),
          .left_stride = product.left.row_stride,
          .target = product.result + block.row * product.result_stride + block.column,
          .target_stride = product.result_stride,
          .epilogue = product.epilogue.at(block.row, block.column),
          .next = reinterpret_cast<uintptr_t>(product.left.at(block.row, 0))};  // Nothing to fetch.
}

// Calls `run(pass, first_step)` for each slice of the depth.
template <class Run>
HWY_INLINE void for_each_pass(const Gemm& product, const GemmBlock& block, const Run& run) {
  const Pass whole = whole_pass(product, block);
  if (whole.depth <= kMostBlockDepth) return run(whole, 0);
  const int64_t slice = round_up(ceil_div(whole.depth, ceil_div(whole.depth, kMostBlockDepth)), 16);
  const int64_t width = round_up(block.columns, kLanes);
  const Scratch sums(block.rows * width * sizeof(float));
  for (int64_t first = 0; first < whole.depth; first += slice) {
    Pass pass = whole;
    pass.depth = std::min(slice, whole.depth - first);
    pass.left += first;
    pass.earlier_sums = first == 0 ? nullptr : sums.as<float>();
    pass.earlier_stride = width;
    if (first + slice < whole.depth) {
      pass.columns = width;
      pass.target = sums.as<float>();
      pass.target_stride = width;
      pass.epilogue = {};
    }
    run(pass, first);
  }
}

int64_t panel_width_of(int64_t columns) {
  return std::min<int64_t>(round_up(columns, kLanes), kPanelWidth);
}

// Runs the pass on a copy of the right operand as floats. `lay_out(panel, target)` makes one panel.
template <class LayOut>
HWY_INLINE void run_on_copy(const Pass& pass, const LayOut& lay_out) {
  const int64_t width = panel_width_of(pass.columns);
  const int64_t panels = ceil_div(pass.columns, width);
  const Scratch copy(panels * width * pass.depth * sizeof(float));
  for (int64_t panel = 0; panel < panels; ++panel) {
    lay_out(panel, copy.as<float>() + panel * width * pass.depth);
  }
  run_pass(pass, Panels<float>{copy.as<float>(), width, width * pass.depth});
}

void run_packed_pass(const Pass& pass, Panels<float> right) {
  run_pass(pass, right);
}

template <class Weight>
void run_pass_decoding_once(Pass pass, Panels<Weight> right) {
  const Scratch decoded(pass.columns * pass.depth * sizeof(float));
  pass.decoded = decoded.as<float>();
  const auto* kept = reinterpret_cast<const Kept<Weight>*>(right.data);
  multiply_strips<kTileRows, kTileVectors>(
      pass, Panels<Kept<Weight>>{kept, kPanelWidth, right.panel_stride}, first_strip(pass));
  run_pass(pass, Panels<float>{pass.decoded, kPanelWidth, kPanelWidth * pass.depth}, 1);
}

template <class Weight>
void run_packed_pass(const Pass& pass, Panels<Weight> right) {
  if (right.step_stride == kPanelWidth && pass.rows <= kMostRowsDecoding) {
    return run_pass(pass, right);
  }
  if (pass.columns >= kPanelWidth) return run_pass_decoding_once(pass, right);
  run_on_copy(pass, [&](int64_t panel, float* target) HWY_ATTR {
    const Weight* source = right.data + panel * right.panel_stride;
    const int64_t count = pass.depth * right.step_stride;
    for (int64_t i = 0; i < count; i += kLanes) store(load_weights(source + i), target + i);
  });
}

template <class Weight>
void multiply_packed(const Gemm& product, GemmBlock block) {
  const bool streams =
      product.columns * product.depth > kMostCachedElements || block.rows > 4 * kTileRows;
  if (block.rows == 1 && block.columns >= kRowWidth) {
    const int64_t columns = block.columns - block.columns % kRowWidth;
    if (streams) {
      multiply_row<Weight, true>(product, block.row, block.column, columns);
    } else {
      multiply_row<Weight, false>(product, block.row, block.column, columns);
    }
    block.column += columns;
    block.columns -= columns;
    if (block.columns == 0) return;
  }
  const int64_t width = panel_width_of(block.columns);
  const auto* all = static_cast<const Weight*>(product.packed->data());
  const Panels<Weight> right{all + block.column * product.depth, width, width * product.depth};
  const auto run = [&](Pass pass, int64_t first, int64_t bytes_ahead) HWY_ATTR {
    const Weight* start = right.data + first * width;
    if (streams) {
      pass.next = reinterpret_cast<uintptr_t>(start) + bytes_ahead;
      pass.next_step_bytes = width * sizeof(Weight);
      pass.next_panel_bytes = right.panel_stride * sizeof(Weight);
    }
    run_packed_pass(pass, Panels<Weight>{start, width, right.panel_stride});
  };
  if (block.rows <= kTileRows) return run(whole_pass(product, block), 0, kStreamAheadBytes);
  const int64_t block_size = ceil_div(block.columns, width) * right.panel_stride;
  for_each_pass(product, block, [&](const Pass& pass, int64_t first) HWY_ATTR {
    const bool is_last = first + pass.depth == product.depth;
    run(pass, first, (is_last ? block_size - first * width : pass.depth * width) * sizeof(Weight));
  });
}

void multiply_unpacked(const Gemm& product, const GemmBlock& block) {
  const Matrix& right = product.right;
  const int64_t width = panel_width_of(block.columns);
  const bool readable = right.column_stride == 1 && block.columns % kLanes == 0;
  const bool in_place = readable && (block.rows <= kFewRows || right.row_stride <= kPanelWidth);
  for_each_pass(product, block, [&](Pass pass, int64_t first) HWY_ATTR {
    const float* corner = right.at(first, block.column);
    if (in_place) return run_pass(pass, Panels<float>{corner, right.row_stride, kPanelWidth});
    run_on_copy(pass, [&](int64_t panel, float* target) HWY_ATTR {
      if (block.columns < width) std::memset(target, 0, pass.depth * width * sizeof(float));
      table_for<MatrixCopyKernels, kIsa>().copy(
          {sizeof(float), pass.depth, std::min(block.columns, width),
           corner + panel * width * right.column_stride, right.row_stride, right.column_stride,
           target, width});
    });
  });
}

void multiply_equal_panels(const Gemm& product, const GemmBlock& block) {
  if (product.packed == nullptr) return multiply_unpacked(product, block);
  switch (product.packed->dtype()) {
    case DType::kFloat16:
      return multiply_packed<Float16>(product, block);
    case DType::kBfloat16:
      return multiply_packed<Bfloat16>(product, block);
    default:
      return multiply_packed<float>(product, block);
  }
}

void multiply(const Gemm& product, const GemmBlock& block) {
  const int64_t edge = block.columns % kPanelWidth;
  const int64_t whole = block.columns - edge;
  if (whole > 0) multiply_equal_panels(product, {block.row, block.column, block.rows, whole});
  if (edge > 0) multiply_equal_panels(product, {block.row, block.column + whole, block.rows, edge});
}

}  // namespace
}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();

AZL_EXPORT_KERNELS(GemmKernels, {.lanes = kLanes,
                                 .tile_rows = kTileRows,
                                 .panel_width = kPanelWidth,
                                 .block_depth = kMostBlockDepth,
                                 .multiply = multiply})
