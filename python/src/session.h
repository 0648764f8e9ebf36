// The native base classes of InferenceSession and State.
#pragma once

#include <nanobind/nanobind.h>

namespace azolla::python {

void bind_session(nanobind::module_& module);

}  // namespace azolla::python
