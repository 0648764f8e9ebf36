// The flat tensor holds each panel's steps and column sums, then for each panel (and once more) the
// number of extra steps before its own, then the extra steps.
#include <algorithm>
#include <cstdlib>
#include <vector>

#include "kernels/dispatch.h"
#include "kernels/integer_gemm.h"

namespace azl::kernels {
namespace {

int64_t panel_width() {
  return active<IntegerGemmKernels>().panel_width;
}

int64_t panel_words(int64_t depth) {
  return (ceil_div(depth, 4) + 1) * panel_width();
}

// 255 times 128 fits in 16 bits. Weights of opposite signs never add up to more.
bool could_saturate(const int8_t* pair) {
  return std::abs(pair[0] + pair[1]) > 128;
}

std::vector<int32_t> split_off_extra_steps(int32_t* steps, int64_t step_count) {
  const int64_t width = panel_width();
  std::vector<int32_t> extra;
  for (int64_t step = 0; step < step_count; ++step) {
    auto* weights = reinterpret_cast<int8_t*>(steps + step * width);
    int8_t* moved = nullptr;
    for (int64_t i = 0; i < 4 * width; i += 2) {
      if (!could_saturate(weights + i)) continue;
      if (moved == nullptr) {
        extra.push_back(static_cast<int32_t>(step));
        extra.resize(extra.size() + width);
        moved = reinterpret_cast<int8_t*>(&extra[extra.size() - width]);
      }
      std::swap(moved[i + 1], weights[i + 1]);
    }
  }
  return extra;
}

}  // namespace

std::string PackedIntegers::format() {
  const IntegerGemmKernels& kernels = active<IntegerGemmKernels>();
  return formatted("integer panels {} {}", kernels.panel_width,
                   kernels.pairs_saturate ? "split" : "whole");
}

Tensor PackedIntegers::pack(const ByteMatrices& source, const Threads& threads) {
  const IntegerGemmKernels& kernels = active<IntegerGemmKernels>();
  const int64_t width = kernels.panel_width;
  const int64_t per_group = ceil_div(source.columns, width);
  const int64_t panels = source.groups * per_group;
  const int64_t size = panel_words(source.depth);
  const Tensor words(DType::kInt32, {checked_multiply(panels, size + 1) + 1});
  int32_t* data = words.values<int32_t>().data();

  std::vector<std::vector<int32_t>> extra(panels);
  threads.for_ranges(panels, ceil_div(16384, size), [&](int64_t begin, int64_t end) {
    for (int64_t panel = begin; panel < end; ++panel) {
      int32_t* steps = data + panel * size;
      kernels.pack(source, panel / per_group, panel % per_group * width, steps,
                   steps + size - width);
      if (kernels.pairs_saturate) extra[panel] = split_off_extra_steps(steps, size / width - 1);
    }
  });

  int32_t* starts = data + panels * size;
  starts[0] = 0;
  for (int64_t panel = 0; panel < panels; ++panel) {
    starts[panel + 1] = starts[panel] + static_cast<int32_t>(extra[panel].size() / (width + 1));
  }
  if (starts[panels] == 0) return words;
  const Tensor longer(DType::kInt32, {words.count() + starts[panels] * (width + 1)});
  int32_t* next = std::copy_n(data, words.count(), longer.values<int32_t>().data());
  for (const std::vector<int32_t>& steps : extra)
    next = std::copy(steps.begin(), steps.end(), next);
  return longer;
}

PackedIntegers::PackedIntegers(Tensor words, const ByteMatrices& shape)
    : words_(std::move(words)),
      shape_(shape),
      panels_per_group_(ceil_div(shape.columns, panel_width())) {}

IntegerPanel PackedIntegers::panel(int64_t group, int64_t index) const {
  const int64_t width = panel_width();
  const int64_t size = panel_words(shape_.depth);
  const int64_t panels = shape_.groups * panels_per_group_;
  const int64_t panel = group * panels_per_group_ + index;
  const auto* data = static_cast<const int32_t*>(words_.data());
  const int32_t* starts = data + panels * size;
  return {.steps = data + panel * size,
          .column_sums = data + (panel + 1) * size - width,
          .extra_steps = starts + panels + 1 + starts[panel] * (width + 1),
          .extra_count = starts[panel + 1] - starts[panel]};
}

}  // namespace azl::kernels
