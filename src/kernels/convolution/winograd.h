// Winograd's minimal filtering. For 3x3 filters and rows of 3, 5 or 7 taps, with stride 1 and any
// dilation, it takes from a quarter to a half of the multiplications; for 3x3 with stride 2, 70%.
#pragma once

#include <optional>

#include "base/memory.h"
#include "kernels/convolution/direct.h"

namespace azl::kernels {

// The one of kWinogradForms that makes this convolution fastest, unless the direct algorithm does.
std::optional<int> best_winograd_form(const FilterShape& shape, const ImageLayout& output);

class WinogradFilter {
 public:
  // `direct` must outlive this filter.
  WinogradFilter(const DirectFilter& direct, int form, const Threads& threads);

  void run(const ConvProblem& problem, const Threads& threads) const;

 private:
  class Block;

  float* weights(const Panel& panel) const;

  const DirectFilter& direct_;
  WinogradForm form_;
  const WinogradTransforms& transforms_;
  Buffer weights_;  // [panel][position][input][width]
};

}  // namespace azl::kernels
