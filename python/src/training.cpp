#include "training.h"

namespace azolla::python {

void bind_training(nanobind::module_& /*module*/) {}

}  // namespace azolla::python
