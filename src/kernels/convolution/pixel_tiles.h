// Cuts output pixels into register tiles and lists what each reads. These pointers into the image,
// and to a row of zeros for padding, take the place of an unfolded copy of the input.
#pragma once

#include "base/memory.h"
#include "kernels/convolution/routines.h"

namespace azl::kernels {

class PixelTiles {
 public:
  // Covers the pixels [begin, end) in row-major order, with up to `tile_pixels` to a tile. `zeros`
  // is as long as an input pixel.
  PixelTiles(const FilterShape& shape, const ConvProblem& problem, const float* zeros,
             int tile_pixels, int64_t begin, int64_t end);

  std::span<const PixelTile> tiles() const { return {tiles_.as<PixelTile>(), count_}; }
  int64_t count_with_repeats() const { return count_with_repeats_; }

 private:
  int64_t capacity_;
  Scratch tiles_;
  Scratch runs_;
  size_t count_ = 0;
  int64_t count_with_repeats_ = 0;
};

// The same work, as one long row where the filter is pointwise and the layouts allow.
ConvProblem with_rows_joined(const FilterShape& shape, ConvProblem problem);

// The distance between successive pixels of a row, or of the innermost axis that has several.
int64_t pixel_stride(const ImageLayout& layout);

}  // namespace azl::kernels
