// The transforms of Winograd convolution. Each applies a one-dimensional transform down the columns
// of a tile, and then along its rows.
#include <algorithm>

#include "kernels/simd/winograd_points.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {
namespace {

// Takes vectors from `read(row, column)`, and calls `write(row, all its vectors)`.
template <template <int, int> class Transform, int kForm, class Read, class Write>
HWY_INLINE void transform_tile(const Read& read, const Write& write) {
  constexpr WinogradForm kShape = kWinogradForms[kForm];
  using Down = Transform<kShape.rows.taps, kShape.rows.points>;
  using Along = Transform<kShape.columns.taps, kShape.columns.points>;
  Floats halfway[Down::kTo][Along::kFrom];
  AZL_UNROLL for (int column = 0; column < Along::kFrom; ++column) {
    Floats before[Down::kFrom];
    Floats after[Down::kTo];
    AZL_UNROLL for (int row = 0; row < Down::kFrom; ++row) before[row] = read(row, column);
    Down::apply(before, after);
    AZL_UNROLL for (int row = 0; row < Down::kTo; ++row) halfway[row][column] = after[row];
  }
  for (int row = 0; row < Down::kTo; ++row) {
    Floats after[Along::kTo];
    Along::apply(halfway[row], after);
    write(row, after);
  }
}

template <int kCount>
HWY_INLINE void store_row(const Floats (&values)[kCount], int row, float* target, int64_t stride) {
  AZL_UNROLL for (int i = 0; i < kCount; ++i)
      store(values[i], target + (row * kCount + i) * stride);
}

template <int kForm>
void transform_filter(const float* taps, int64_t count, float* target) {
  // Rows of the target are often a multiple of 4 KiB apart, and so compete for one set of the
  // cache. They are therefore written one after another, from a buffer.
  constexpr WinogradForm kShape = kWinogradForms[kForm];
  constexpr int64_t kChunk = 128;
  HWY_ALIGN float buffer[kShape.positions() * kChunk];
  for (int64_t begin = 0; begin < count; begin += kChunk) {
    const int64_t size = std::min(kChunk, count - begin);
    for (int64_t i = 0; i < size; i += kLanes) {
      const auto read = [&](int row, int column) HWY_ATTR {
        return load(taps + (row * kWinogradForms[kForm].columns.taps + column) * count + begin + i);
      };
      transform_tile<FilterTransform, kForm>(read, [&](int row, const auto& values) HWY_ATTR {
        store_row(values, row, buffer + i, kChunk);
      });
    }
    for (int position = 0; position < kShape.positions(); ++position) {
      std::copy_n(buffer + position * kChunk, size, target + position * count + begin);
    }
  }
}

template <int kForm>
void transform_input(const WinogradBlock& shared, const float* image, const float* zeros) {
  static constexpr WinogradForm kShape = kWinogradForms[kForm];
  const WinogradBlock block = shared;  // A copy that no store can alias.
  float* target = block.transformed;
  for (const WinogradTile& tile : block.tiles) {
    const float* pixels[kShape.rows.points][kShape.columns.points];
    for (int row = 0; row < kShape.rows.points; ++row) {
      const uint32_t present = (tile.present_rows >> row & 1) != 0 ? tile.present_columns : 0;
      AZL_UNROLL for (int column = 0; column < kShape.columns.points; ++column) {
        const int64_t offset =
            tile.input_offset + row * block.row_step + column * block.column_step;
        pixels[row][column] = (present >> column & 1) != 0 ? image + offset : zeros;
      }
    }
    for (int64_t next = 0; next < block.channels; next += kLanes) {
      const int64_t channel = std::min(next, block.channels - kLanes);
      const auto read = [&](int row, int column)
                            HWY_ATTR { return load(pixels[row][column] + channel); };
      transform_tile<InputTransform, kForm>(read, [&](int row, const auto& values) HWY_ATTR {
        store_row(values, row, target + channel, block.position_stride);
      });
    }
    target += block.tile_stride;
  }
}

template <int kForm>
void transform_output(const WinogradBlock& shared, const Epilogue& whole, float* image) {
  static constexpr WinogradAxis kColumns = kWinogradForms[kForm].columns;
  static constexpr int kOutputs = kColumns.outputs();
  const WinogradBlock block = shared;
  const float* source = block.transformed;
  for (WinogradTile& place : block.tiles) {
    Floats total = splat(0);  // Not finite if any of its terms is not.
    for (int64_t channel = 0; channel < block.channels; channel += kLanes) {
      const auto read = [&](int row, int column) HWY_ATTR {
        return load(source + (row * kColumns.points + column) * block.position_stride + channel);
      };
      transform_tile<OutputTransform, kForm>(read, [&](int row, const auto& values) HWY_ATTR {
        if (row >= place.rows) return;
        Tile<kOutputs, 1> tile;
        AZL_UNROLL for (int i = 0; i < kOutputs; ++i) {
          tile.sums[i][0] = values[i];
          total = hn::Add(total, values[i]);
        }
        const int64_t offset = place.output_offset + row * block.row_step;
        Epilogue epilogue = whole.at(0, channel);
        epilogue.residual_row_stride = block.column_step;
        if (epilogue.residual != nullptr) epilogue.residual += offset;
        tile.finish(epilogue, image + offset + channel, block.column_step,
                    std::min<int64_t>(kLanes, block.channels - channel), place.columns);
      });
    }
    place.is_finite = hn::AllTrue(FloatTag(), hn::IsFinite(total));
    source += block.tile_stride;
  }
}

template <int... kForms>
constexpr WinogradKernels all_transforms(std::integer_sequence<int, kForms...> /*forms*/) {
  return {{WinogradTransforms{transform_filter<kForms>, transform_input<kForms>,
                              transform_output<kForms>}...}};
}

}  // namespace
}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();

AZL_EXPORT_KERNELS(WinogradKernels,
                   all_transforms(std::make_integer_sequence<int, kWinogradForms.size()>()))
