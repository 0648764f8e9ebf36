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

HWY_INLINE Floats load_weight(const FilterData& weights, int64_t at) {
  if (weights.dtype == DType::kFloat32) return load(static_cast<const float*>(weights.data) + at);
  const uint16_t* narrow = static_cast<const uint16_t*>(weights.data) + at;
  return weights.dtype == DType::kFloat16 ? load_float16(narrow) : load_bfloat16(narrow);
}

template <int kForm>
void transform_filter(FilterData taps, int64_t tap_stride, int64_t count, float* target,
                      int64_t position_stride) {
  constexpr WinogradForm kShape = kWinogradForms[kForm];
  using Down = FilterTransform<kShape.rows.taps, kShape.rows.points>;
  using Along = FilterTransform<kShape.columns.taps, kShape.columns.points>;
  for (int64_t i = 0; i < count; i += kLanes) {
    Floats halfway[Along::kFrom][Down::kTo];
    AZL_UNROLL for (int column = 0; column < Along::kFrom; ++column) {
      Floats before[Down::kFrom];
      AZL_UNROLL for (int row = 0; row < Down::kFrom; ++row) {
        before[row] = load_weight(taps, (row * Along::kFrom + column) * tap_stride + i);
      }
      Down::apply(before, halfway[column]);
    }
    float* next = target + i;
    AZL_UNROLL for (int row = 0; row < Down::kTo; ++row, next += Along::kTo * position_stride) {
      Floats before[Along::kFrom];
      Floats after[Along::kTo];
      AZL_UNROLL for (int column = 0; column < Along::kFrom; ++column) {
        before[column] = halfway[column][row];
      }
      Along::apply(before, after);
      store_row(after, 0, next, position_stride);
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
      const int64_t piece = channel >> block.piece_bits;
      float* first = target + piece * block.piece_stride + channel - (piece << block.piece_bits);
      const auto read = [&](int row, int column)
                            HWY_ATTR { return load(pixels[row][column] + channel); };
      transform_tile<InputTransform, kForm>(read, [&](int row, const auto& values) HWY_ATTR {
        store_row(values, row, first, block.position_stride);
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
