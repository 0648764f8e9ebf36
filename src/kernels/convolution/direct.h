// Convolution as a product of tiles of pixels, read in place, and panels of packed weights.
#pragma once

#include <vector>

#include "kernels/convolution/routines.h"

namespace azl::kernels {

// Some output channels of one group. Its weights are [taps][inputs][width].
struct Panel {
  int64_t first_input;
  int64_t first_output;
  int64_t columns;
  int64_t width;     // The columns and their padding.
  int64_t position;  // The sum of the widths of the panels before it.
};

class DirectFilter {
 public:
  DirectFilter(const FilterShape& shape, const float* packed);

  int64_t packed_size() const { return total_width() * shape_.depth(); }
  void pack(const WeightView& source, float* packed, const Threads& threads) const;

  const FilterShape& shape() const { return shape_; }
  std::span<const Panel> panels() const { return panels_; }
  int64_t total_width() const { return panels_.back().position + panels_.back().width; }
  int tile_pixels() const { return tile_pixels_; }
  const float* zeros() const { return zeros_.data(); }

  const float* weights(const Panel& panel) const {
    return weights_ + panel.position * shape_.depth();
  }

  void run(const ConvProblem& problem, const Threads& threads) const;

  // The output pixels [begin, end), in the channels of some of this filter's panels.
  void run_block(const ConvProblem& problem, int64_t begin, int64_t end,
                 std::span<const Panel> panels) const;

 private:
  int64_t block_pixels(int64_t pixels, int threads, int64_t tasks) const;

  FilterShape shape_;
  bool by_dot_products_;
  std::vector<Panel> panels_;
  int tile_pixels_;
  const float* weights_;
  std::vector<float> zeros_;
};

// Does a whole product, in equal parts of its depth.
void multiply_in_pieces(PanelProduct& product, int64_t most_depth);

// The `part`th of `parts` nearly equal shares.
std::span<const Panel> share_of(std::span<const Panel> panels, int64_t part, int64_t parts);

}  // namespace azl::kernels
