#include "tensor/device.h"

namespace azl {

Tensor on_device(const Tensor& tensor, const Device* device) {
  const Device* source = tensor.device();
  if (source == device) return tensor;
  if (source != nullptr && device != nullptr) return on_device(on_device(tensor, nullptr), device);
  Tensor moved = device != nullptr ? device->allocate(tensor.dtype(), tensor.dims())
                                   : Tensor(tensor.dtype(), tensor.dims());
  (device != nullptr ? device : source)->copy(tensor, moved);
  return moved;
}

}  // namespace azl
