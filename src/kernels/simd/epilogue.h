// Applies an Epilogue to results that are in the first-level cache. Tile::finish does the same to
// results in registers, with the same bits.
#pragma once

#include <cstdint>

#include "kernels/epilogue.h"
#include "kernels/simd/math.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {

// Writes `rows` by `columns` finished results to `target`, which may be `sums` itself or the
// epilogue's residual. The epilogue's pointers are those of the block's first element.
HWY_NOINLINE inline void finish_block(const Epilogue& block, const float* sums, int64_t sums_stride,
                                      float* target, int64_t target_stride, int64_t rows,
                                      int64_t columns) {
  const Epilogue epilogue = block.at(0, 0);  // A copy that no store can alias.
  with_activation(epilogue.activation, [&](auto activated) HWY_ATTR {
    const auto finished = [&](int64_t row, int64_t column, auto read) HWY_ATTR {
      Floats x = read(sums + row * sums_stride + column);
      if (epilogue.bias != nullptr) x = hn::Add(x, read(epilogue.bias + column));
      if (epilogue.residual != nullptr) {
        x = hn::Add(x, read(epilogue.residual + row * epilogue.residual_row_stride + column));
      }
      x = activated(x);
      if (epilogue.scale == nullptr) return x;
      return hn::MulAdd(x, read(epilogue.scale + column), read(epilogue.shift + column));
    };
    const int64_t tail = columns % kLanes;
    const int64_t body = columns - tail;
    const auto read_whole = [](const float* source) HWY_ATTR { return load(source); };
    const auto read_tail = [tail](const float* source)
                               HWY_ATTR { return load_partial(source, tail); };
    for (int64_t row = 0; row < rows; ++row) {
      float* out = target + row * target_stride;
      for (int64_t column = 0; column < body; column += kLanes) {
        store(finished(row, column, read_whole), out + column);
      }
      if (tail > 0) store_partial(finished(row, body, read_tail), out + body, tail);
    }
  });
}

}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();
