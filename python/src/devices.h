// Devices, and DLPack's capsules. azolla/_dlpack.py knows what the numbers in those mean.
#pragma once

#include <nanobind/nanobind.h>

namespace azolla::python {

void bind_devices(nanobind::module_& module);

}  // namespace azolla::python
