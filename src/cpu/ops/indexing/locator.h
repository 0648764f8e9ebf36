// Turns the indices of a gather or a scatter into checked places in its data.
#pragma once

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

 private:
  Locator(const TensorView& data, const TensorView& indices, int axis, bool slices);

  void locate(int64_t first, int64_t size, int64_t* places) const;

  template <class Index>
  void locate_elements(int64_t first, int64_t size, int64_t* places) const;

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

}  // namespace azl::cpu
