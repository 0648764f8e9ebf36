#include "devices.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "values.h"

namespace azolla::python {
namespace {

// An object whose `__dlpack__` gives the tensor.
nb::object export_tensor(nb::pointer_and_handle<Borrowed> tensor, uint8_t type_code,
                         int device_type) {
  const Value& value = tensor.p->value;
  const Dims dims = value.dims();
  const std::vector<size_t> shape(dims.begin(), dims.end());
  const nb::dlpack::dtype dtype{type_code, static_cast<uint8_t>(azl_dtype_bits(value.dtype())), 1};
  return nb::cast(nb::ndarray<nb::array_api>(value.raw_data(), shape.size(), shape.data(), tensor.h,
                                             nullptr, dtype, device_type, value.device().index()));
}

// The fields of azolla._dlpack._Imported, or None if the capsule holds no such array.
template <class Array>
nb::object try_import(nb::handle capsule) {
  Array array;
  if (!nb::try_cast(capsule, array, /*convert=*/false)) return nb::none();
  const Dims dims(array.shape_ptr(), array.shape_ptr() + array.ndim());
  const Dims strides(array.stride_ptr(), array.stride_ptr() + array.ndim());
  const nb::dlpack::dtype dtype = array.dtype();
  const nb::capsule owner(new Array(array),
                          [](void* kept) noexcept { delete static_cast<Array*>(kept); });
  return nb::make_tuple(reinterpret_cast<uintptr_t>(array.data()), dims, strides,
                        nb::make_tuple(dtype.code, dtype.bits, dtype.lanes), array.device_type(),
                        array.device_id(), Array::ReadOnly, owner);
}

nb::object import_tensor(nb::handle capsule) {
  const nb::object writable = try_import<nb::ndarray<>>(capsule);
  return writable.is_none() ? try_import<nb::ndarray<nb::ro>>(capsule) : writable;
}

void synchronize(Device device) {
  const ReleasedGil released;
  device.synchronize();
}

}  // namespace

void bind_devices(nb::module_& module) {
  nb::class_<Device>(module, "Device")
      .def(nb::init<const std::string&, int>())
      .def_prop_ro("is_host", &Device::is_host)
      .def_prop_ro("kind", &Device::kind)
      .def_prop_ro("index", &Device::index)
      .def_prop_ro("stream", &Device::stream)
      .def("make_wait", &Device::make_wait)
      .def("synchronize", synchronize);
  module.def("export_tensor", export_tensor);
  module.def("import_tensor", import_tensor);
}

}  // namespace azolla::python
