// Turns the indices of a gather or a scatter into checked places in its data.
#pragma once

#include "cpu/loops.h"
#include "tensor/view.h"

namespace azl::cpu {

// A place is the number of a block of successive elements. The views must outlive the locator.
class Locator {
 public:
  // As for GatherElements and for GatherSlices.
  static Locator of_elements(const TensorView& data, const TensorView& indices, int axis);
  static Locator of_slices(const TensorView& data, const TensorView& indices, int batch_axes);

  int64_t count() const { return count_; }
  int64_t block_size() const { return block_size_; }

  // Calls `body(first, places)` on successive batches of the places in [begin, end).
  template <class Body>
  void for_batches(int64_t begin, int64_t end, const Body& body) const {
    constexpr int64_t kBatch = 1024;
    int64_t places[kBatch];
    for (int64_t first = begin; first < end; first += kBatch) {
      const int64_t size = end - first < kBatch ? end - first : kBatch;
      locate(first, size, places);
      body(first, IntSpan(places, size));
    }
  }

  // Calls `body(i, place)` for each i in [begin, end). The locator must be one of elements.
  template <class Body>
  void for_elements(int64_t begin, int64_t end, Body body) const {
    if (indices_->dtype == DType::kInt64) return visit(indices_->as<int64_t>(), begin, end, body);
    visit(indices_->as<int32_t>(), begin, end, body);
  }

 private:
  Locator(const TensorView& data, const TensorView& indices, int axis, bool slices);

  void locate(int64_t first, int64_t size, int64_t* places) const;

  // Without a branch, as signs may come in any order.
  static int64_t from_start(int64_t index, int64_t size) { return index + (size & (index >> 63)); }

  [[noreturn]] void out_of_range(int64_t index, int axis) const;

  template <class Index, class Body>
  void visit(const Index* indices, int64_t begin, int64_t end, Body body) const;

  template <class Index>
  void locate_slices(int64_t first, int64_t size, int64_t* places) const;

  const TensorView* data_;
  const TensorView* indices_;
  int axis_;  // The first that the indices choose along.
  bool slices_;
  Ints strides_;  // Of the data, in blocks.
  int64_t count_;
  int64_t block_size_;
};

template <class Index, class Body>
void Locator::visit(const Index* indices, int64_t begin, int64_t end, Body body) const {
  const int last = data_->rank() - 1;
  const int64_t row_size = indices_->dim(last);
  const int64_t limit = data_->dim(axis_);
  const int64_t stride = strides_[axis_];
  const int64_t step = axis_ == last ? 0 : 1;
  Odometer row(indices_->dims.first(last), begin / row_size);
  for (int64_t i = begin, column = begin % row_size; i < end; row.advance(), column = 0) {
    int64_t base = column * step;
    for (int axis = 0; axis < last; ++axis) base += axis == axis_ ? 0 : row[axis] * strides_[axis];
    const int64_t stop = std::min(end, i + row_size - column);
    if (axis_ == last) {
      // The usual case, in half the instructions, for as long as indices count from the start.
#pragma GCC unroll 4
      for (; i < stop; ++i) {
        const int64_t index = indices[i];
        if (static_cast<uint64_t>(index) >= limit) break;
        body(i, base + index);
      }
    }
#pragma GCC unroll 4
    for (; i < stop; ++i, base += step) {
      const int64_t index = from_start(indices[i], limit);
      if (static_cast<uint64_t>(index) >= limit) out_of_range(indices[i], axis_);
      body(i, base + index * stride);
    }
  }
}

}  // namespace azl::cpu
