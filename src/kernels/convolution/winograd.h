// Winograd's minimal filtering. For 3x3 filters and rows of 3, 5 or 7 taps, with stride 1 and any
// dilation, it takes from a quarter to a half of the multiplications; for 3x3 with stride 2, 70%.
#pragma once

#include <memory>
#include <optional>

#include "base/memory.h"
#include "kernels/convolution/direct.h"

namespace azl::kernels {

// The one of kWinogradForms that makes this convolution fastest, unless the direct algorithm does.
std::optional<int> best_winograd_form(const FilterShape& shape, const ImageLayout& output);

// When a filter is transformed a piece at a time as it is used, instead of being kept transformed.
// The results have the same bits either way.
enum class Streaming : uint8_t { kNever, kAtFirst, kAlways };

class WinogradFilter {
 public:
  // `direct` must outlive this filter.
  WinogradFilter(const DirectFilter& direct, int form);

  Streaming streaming(const ImageLayout& output) const;

  // The whole filter: [panel][position][input][width].
  std::unique_ptr<Buffer> transform(const Threads& threads) const;

  // `transformed` is null to stream the filter, where `streaming` allows.
  void run(const ConvProblem& problem, const float* transformed, const Threads& threads) const;

 private:
  class Block;

  int64_t transformed_size() const;
  int64_t panel_offset(const Panel& panel) const;
  int64_t position_stride(const Panel& panel) const;
  int64_t block_count(int64_t tiles, bool streams, int64_t threads) const;

  const DirectFilter& direct_;
  WinogradForm form_;
  const WinogradTransforms& transforms_;
};

}  // namespace azl::kernels
