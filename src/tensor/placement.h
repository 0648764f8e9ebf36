// Making and copying tensors wherever they are. A null device is the host.
#pragma once

#include "tensor/device.h"

namespace azl {

// Uninitialised elements.
Tensor allocate_on(const Device* device, DType dtype, Ints dims);

// The two are numeric and have the same size in bytes. They may overlap only on the host.
void copy_elements(const Tensor& from, const Tensor& to);

}  // namespace azl
