// The native base classes of InferenceSession, State and RunOptions.
#pragma once

#include <nanobind/nanobind.h>

namespace azolla::python {

void bind_session(nanobind::module_& module);

}  // namespace azolla::python
