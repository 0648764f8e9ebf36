#include "session/training/flat_weights.h"

#include <algorithm>

#include "kernels/training.h"
#include "tensor/convert.h"

namespace azl::training {
namespace {

int64_t padded_count(const Weight& weight) {
  return round_up(element_count(weight.dims), kernels::kUpdateGranule);
}

}  // namespace

FlatWeights::FlatWeights(std::span<const Weight> weights, DType dtype) {
  int64_t count = 0;
  for (const Weight& weight : weights) count = checked_add(count, padded_count(weight));
  whole_ = Tensor::zeros(dtype, {count});
  const auto* next = static_cast<const std::byte*>(whole_.data());
  for (const Weight& weight : weights) {
    parts_.emplace_back(dtype, weight.dims, next, whole_.storage());
    next += byte_size(dtype, padded_count(weight));
  }
}

void FlatWeights::clear() const {
  std::fill_n(static_cast<std::byte*>(whole_.data()), whole_.byte_size(), std::byte{0});
}

void assign(const Tensor& part, const Tensor& value) {
  AZL_ASSERT(part.dims() == value.dims());
  if (part.data() == value.data()) return;
  convert(value.dtype(), value.data(), part.dtype(), part.data(), part.count());
  value.release_pages();
}

std::optional<size_t> find_weight(std::span<const Weight> weights, std::string_view name) {
  const auto found = std::ranges::find(weights, name, &Weight::name);
  if (found == weights.end()) return std::nullopt;
  return found - weights.begin();
}

}  // namespace azl::training
