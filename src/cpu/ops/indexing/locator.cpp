#include "cpu/ops/indexing/locator.h"

namespace azl::cpu {

Locator Locator::of_elements(const TensorView& data, const TensorView& indices, int axis) {
  return {data, indices, axis, false};
}

Locator Locator::of_slices(const TensorView& data, const TensorView& indices, int batch_axes) {
  return {data, indices, batch_axes, true};
}

Locator::Locator(const TensorView& data, const TensorView& indices, int axis, bool slices)
    : data_(&data), indices_(&indices), axis_(axis), slices_(slices) {
  const int64_t outer_axes = slices ? axis + indices.dim(-1) : data.rank();
  strides_ = dense_strides(data.dims.first(outer_axes));
  count_ = slices ? product(indices.dims.first(indices.rank() - 1)) : indices.count;
  block_size_ = product(data.dims.subspan(outer_axes));
}

void Locator::out_of_range(int64_t index, int axis) const {
  fail("index {} is out of range for axis {} of {}", index, axis, *data_);
}

template <class Index>
void Locator::locate_slices(int64_t first, int64_t size, int64_t* places) const {
  const int64_t depth = indices_->dim(-1);
  const int64_t per_batch = count_ / product(data_->dims.first(axis_));
  const int64_t batch_stride = product(data_->dims.subspan(axis_, depth));
  for (int64_t i = 0, batch = first / per_batch; i < size; ++batch) {
    const int64_t end = std::min(size, (batch + 1) * per_batch - first);
    std::fill(places + i, places + end, batch * batch_stride);
    i = end;
  }
  for (int axis = axis_; axis < axis_ + depth; ++axis) {
    const Index* indices = indices_->as<Index>() + first * depth + (axis - axis_);
    const int64_t limit = data_->dim(axis);
    const int64_t stride = strides_[axis];
    for (int64_t i = 0; i < size; ++i) {
      const int64_t given = indices[i * depth];
      const int64_t index = from_start(given, limit);
      if (static_cast<uint64_t>(index) >= limit) out_of_range(given, axis);
      places[i] += index * stride;
    }
  }
}

void Locator::locate(int64_t first, int64_t size, int64_t* places) const {
  const bool wide = indices_->dtype == DType::kInt64;
  if (slices_ && wide) return locate_slices<int64_t>(first, size, places);
  if (slices_) return locate_slices<int32_t>(first, size, places);
  for_elements(first, first + size, [=](int64_t i, int64_t place) { places[i - first] = place; });
}

}  // namespace azl::cpu
