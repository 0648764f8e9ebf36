// A dense, row-major array.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/integers.h"
#include "base/memory.h"
#include "tensor/dtype.h"

namespace azl {

constexpr int kMostAxes = 32;

// A handle: copies share the elements. Only a tensor's maker writes to it.
class Tensor {
 public:
  Tensor() = default;

  // Uninitialised elements.
  Tensor(DType dtype, Ints dims);

  // Over existing bytes, which need not be aligned. Without a `storage` the tensor is borrowed, and
  // is valid only as long as its lender says.
  Tensor(DType dtype, Ints dims, const void* data, std::shared_ptr<const Storage> storage);

  static Tensor zeros(DType dtype, Ints dims);

  // Copies of the given elements.
  static Tensor from_bytes(DType dtype, Ints dims, const void* data);
  static Tensor from_strings(Ints dims, std::span<const std::string_view> strings);
  static Tensor from_strings(Ints dims, std::span<const std::string> strings);

  template <class T>
  static Tensor of(Ints dims, const std::vector<T>& values) {
    AZL_ASSERT(product(dims) == static_cast<int64_t>(values.size()));
    return from_bytes(kDTypeOf<T>, std::move(dims), values.data());
  }

  template <class T>
  static Tensor scalar(T value) {
    return from_bytes(kDTypeOf<T>, {}, &value);
  }

  DType dtype() const { return dtype_; }
  const Ints& dims() const { return dims_; }
  int rank() const { return static_cast<int>(dims_.size()); }
  int64_t count() const { return count_; }
  int64_t byte_size() const { return azl::byte_size(dtype_, count_); }

  void* data() const { return data_; }
  const std::shared_ptr<const Storage>& storage() const { return storage_; }

  // Null for host memory. The host must not read a device's `data()` (see tensor/device.h).
  const Device* device() const { return storage_ ? storage_->device() : nullptr; }

  // The tensor must be aligned.
  template <class T>
  std::span<T> values() const {
    AZL_ASSERT(dtype_ == kDTypeOf<std::remove_const_t<T>> && is_aligned());
    return {static_cast<T*>(data_), static_cast<size_t>(count_)};
  }

  bool is_aligned() const;

  // A copy that owns its elements, and for strings their characters too.
  Tensor clone() const;

  // This tensor, or a clone where it is not what the name says.
  Tensor aligned() const { return is_aligned() ? *this : clone(); }
  Tensor owned() const { return storage_ ? *this : clone(); }

  Tensor reshaped(Ints dims) const;

  // Lets the system drop the pages of a mapped file; they are read again if needed.
  void release_pages() const;

 private:
  DType dtype_ = DType::kUndefined;
  Ints dims_;
  int64_t count_ = 0;
  void* data_ = nullptr;
  std::shared_ptr<const Storage> storage_;
};

// The number of elements. Throws on a negative size, too many axes, or sizes whose product
// overflows (zeros left out, so that no partial product can overflow either).
int64_t element_count(IntSpan dims);

// Row-major strides, in elements.
Ints dense_strides(IntSpan dims);

// "float32[1,3,224,224]"
std::string type_text(DType dtype, IntSpan dims);
std::string to_string(const Tensor& tensor);

// Whether the types, shapes and bits are equal.
bool identical(const Tensor& a, const Tensor& b);

}  // namespace azl
