// Winograd's minimal filtering, for 3x3 filters and for rows of 3, 5 or 7 taps, with stride 1 and
// any dilation. It takes between a quarter and four ninths of the multiplications.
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
