// Winograd's minimal filtering for 3x3 convolutions of stride 1: a quarter of the multiplications
// with output tiles of 4x4, and four ninths with 2x2.
#pragma once

#include "base/memory.h"
#include "kernels/convolution/direct.h"

namespace azl::kernels {

// The side of the output tiles that make this convolution fastest: 4, 2, or 0 where the direct
// algorithm wins or the filter is of another kind.
int best_winograd_tile(const FilterShape& shape, const ImageLayout& output);

class WinogradFilter {
 public:
  // `direct` must outlive this filter.
  WinogradFilter(const DirectFilter& direct, int tile, const Threads& threads);

  void run(const ConvProblem& problem, const Threads& threads) const;

 private:
  int64_t positions() const { return (tile_ + 2) * (tile_ + 2); }
  float* weights(const Panel& panel) const;
  ConvProblem part_for(const ConvProblem& problem, int64_t tile) const;
  void transform_input(const ConvProblem& part, float* target, int64_t stride) const;
  void finish_tile(const ConvProblem& part, const Panel& panel, const float* sums,
                   int64_t stride) const;
  void run_block(const ConvProblem& problem, int64_t begin, int64_t count,
                 std::span<const Panel> panels) const;

  const DirectFilter& direct_;
  int tile_;
  const WinogradTransforms& transforms_;
  Buffer weights_;  // [panel][position][input][width]
};

}  // namespace azl::kernels
