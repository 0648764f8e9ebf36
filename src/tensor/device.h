// Memory that the host cannot address. A tensor is there if its storage says so.
#pragma once

#include <cstdint>
#include <string_view>

#include "tensor/tensor.h"

namespace azl {

// A provider makes one for each of its devices, and never destroys it. Work on a device is queued
// in order, so a result may be returned before it has been computed.
class Device {
 public:
  virtual ~Device() = default;

  // "cuda", "rocm" or "opencl", and which one of that kind.
  virtual std::string_view kind() const = 0;
  virtual int index() const = 0;

  // Uninitialised elements. Throws kOutOfMemory.
  virtual Tensor allocate(DType dtype, Ints dims) const = 0;

  // Either tensor may be on the host; they have the same size. Host memory is free to be read or
  // changed on return.
  virtual void copy(const Tensor& from, const Tensor& to) const = 0;

  // Waits for all queued work.
  virtual void synchronize() const = 0;

  // For DLPack: the queue as that protocol numbers it, and making another queue wait for it.
  virtual intptr_t stream() const = 0;
  virtual void make_wait(intptr_t other_stream) const = 0;
};

// The tensor itself if it is there already, else a copy. A null device is the host.
Tensor on_device(const Tensor& tensor, const Device* device);

}  // namespace azl
