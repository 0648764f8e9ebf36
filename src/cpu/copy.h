// Copying between strided views, and the working copies that general kernels compute on.
#pragma once

#include <optional>

#include "base/memory.h"
#include "base/threads.h"
#include "tensor/tensor.h"
#include "tensor/view.h"

namespace azl::cpu {

// The two have the same shape and an element width of whole bytes. Neither need be aligned.
void copy_elements(const TensorView& source, const TensorView& target, const Threads& threads);

// A view's elements in row-major order and as `dtype`: the view's own data where it is already so.
class DenseInput {
 public:
  DenseInput(const TensorView& view, DType dtype, const Threads& threads);

  template <class T>
  const T* as() const {
    return static_cast<const T*>(data_);
  }

 private:
  Tensor copy_;
  const void* data_;
};

// Somewhere to write a dense output's elements as `dtype`. `commit` converts them if need be.
class DenseOutput {
 public:
  DenseOutput(const TensorView& view, DType dtype);

  template <class T>
  T* as() const {
    return static_cast<T*>(data_);
  }

  void commit() const;

 private:
  TensorView view_;
  Tensor staging_;
  void* data_;
};

}  // namespace azl::cpu
