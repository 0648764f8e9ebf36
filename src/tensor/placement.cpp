#include "tensor/placement.h"

#include <cstring>

namespace azl {

Tensor allocate_on(const Device* device, DType dtype, Ints dims) {
  return device != nullptr ? device->allocate(dtype, std::move(dims))
                           : Tensor(dtype, std::move(dims));
}

void copy_elements(const Tensor& from, const Tensor& to) {
  if (from.count() == 0) return;
  if (from.device() == nullptr && to.device() == nullptr) {
    std::memmove(to.data(), from.data(), from.byte_size());
  } else if (from.device() == nullptr) {
    to.device()->copy(from, to);
  } else if (to.device() == nullptr || to.device() == from.device()) {
    from.device()->copy(from, to);
  } else {
    to.device()->copy(on_device(from, nullptr), to);
  }
}

}  // namespace azl
