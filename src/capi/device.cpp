// The C ABI: devices.

#include "tensor/device.h"
#include "capi/boundary.h"
#include "capi/handles.h"
#include "session/plugins.h"

using namespace azl;
using namespace azl::capi;

namespace {

constexpr const char* kHostKind = "cpu";

}  // namespace

azl_status* azl_device_find(const char* kind, int32_t index, const azl_device** device) {
  return create(device, [&] {
    const bool is_host = std::string_view(required(kind, "the device's kind")) == kHostKind;
    return is_host ? nullptr : public_device(&find_device(kind, index));
  });
}

// The kinds are literals, and so end in a zero.
const char* azl_device_kind(const azl_device* device) {
  return device != nullptr ? internal_device(device)->kind().data() : kHostKind;
}

int32_t azl_device_index(const azl_device* device) {
  return device != nullptr ? internal_device(device)->index() : 0;
}

intptr_t azl_device_stream(const azl_device* device) {
  return device != nullptr ? internal_device(device)->stream() : 0;
}

azl_status* azl_device_make_wait(const azl_device* device, intptr_t stream) {
  return guarded([&] {
    if (device != nullptr) internal_device(device)->make_wait(stream);
  });
}

azl_status* azl_device_synchronize(const azl_device* device) {
  return guarded([&] {
    if (device != nullptr) internal_device(device)->synchronize();
  });
}
