#include "errors.h"

#include <azolla/azolla.hpp>
#include <cstring>

#include "interpreter.h"

namespace azolla::python {
namespace {

nb::object exception_for(const Error& error) {
  const auto size = static_cast<Py_ssize_t>(std::strlen(error.what()));
  const nb::object message = checked(PyUnicode_DecodeUTF8(error.what(), size, "backslashreplace"));
  return call(nb::module_::import_("azolla._errors").attr("error_for"),
              {nb::int_(error.code()), message});
}

void set_exception(const nb::object& exception) {
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
}

}  // namespace

void translate_error(const std::exception_ptr& exception, void* /*unused*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    set_exception(exception_for(error));
  }
}

void raise_pending(azl_status* status) {
  nb::python_error pending;
  try {
    check(status);
  } catch (const Error& error) {
    if (error.code() != AZL_CANCELLED) {
      const nb::object exception = exception_for(error);
      exception.attr("__cause__") = pending.value();
      set_exception(exception);
      throw nb::python_error();
    }
  }
  throw nb::python_error(std::move(pending));
}

}  // namespace azolla::python
