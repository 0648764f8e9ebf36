// The native part of azolla.training.
#pragma once

#include <nanobind/nanobind.h>

namespace azolla::python {

void bind_training(nanobind::module_& module);

}  // namespace azolla::python
