// azolla._core: the binding of the C ABI that the Python package is built on.

#include <cstring>

#include "session.h"
#include "values.h"

namespace azolla::python {
namespace {

void translate_error(const std::exception_ptr& exception, void*) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    const nb::object type =
        nb::module_::import_("azolla._errors").attr("BY_CODE")[nb::int_(error.code())];
    const auto size = static_cast<Py_ssize_t>(std::strlen(error.what()));
    const nb::object message =
        checked(PyUnicode_DecodeUTF8(error.what(), size, "backslashreplace"));
    PyErr_SetObject(type.ptr(), message.ptr());
  }
}

// Each provider's name, and why it is unavailable or else None.
nb::dict provider_problems() {
  nb::dict problems;
  for (size_t i = 0; azl_provider_name(i) != nullptr; ++i) {
    const char* reason = azl_provider_unavailable_reason(i);
    problems[azl_provider_name(i)] = reason != nullptr ? nb::object(decode(reason)) : nb::none();
  }
  return problems;
}

}  // namespace
}  // namespace azolla::python

NB_MODULE(_core, module) {
  using namespace azolla::python;
  // A session that a daemon thread or a cycle holds at exit is no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);
  module.def("version", azl_version);
  module.def("provider_problems", provider_problems);
  bind_values(module);
  bind_session(module);
}
