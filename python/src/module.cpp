// azolla._core: the binding of the C ABI that the Python package is built on.

#include "devices.h"
#include "errors.h"
#include "options.h"
#include "session.h"
#include "training.h"
#include "values.h"

namespace azolla::python {
namespace {

// Each provider's name, and why it is unavailable or else None.
nb::dict provider_problems() {
  nb::dict problems;
  for (size_t i = 0; azl_provider_name(i) != nullptr; ++i) {
    const char* reason = azl_provider_unavailable_reason(i);
    problems[azl_provider_name(i)] = reason != nullptr ? nb::object(decode(reason)) : nb::none();
  }
  return problems;
}

// `progress` is None, or takes each event's JSON. What it raises cancels the tool.
nb::str run_tool_with_progress(nb::handle name, nb::handle request, nb::handle progress) {
  struct Listener {
    nb::handle progress;
    std::exception_ptr failure;
  } listener{progress, nullptr};
  const azl_progress tell = [](void* user_data, const char* event) {
    Listener& self = *static_cast<Listener*>(user_data);
    const HeldGil held;
    try {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      if (!self.progress.is_none()) call(self.progress, {decode(event)});
      return 0;
    } catch (...) {
      self.failure = std::current_exception();
      return 1;
    }
  };
  const nb::bytes name_text = encode(name);
  const nb::bytes request_text = encode(request);
  char* report = nullptr;
  azl_status* status = nullptr;
  {
    const ReleasedGil released;
    status = azl_tool_run(name_text.c_str(), request_text.c_str(), tell, &listener, &report);
  }
  const azolla::detail::Handle<char, azl_text_release> owner(report);
  if (listener.failure) {
    azl_status_release(status);
    std::rethrow_exception(listener.failure);
  }
  check(status);
  return decode(report);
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
  module.def("check_provider", [](const char* name) { azolla::check(azl_provider_check(name)); });
  module.def("run_tool", run_tool_with_progress, nb::arg("name"), nb::arg("request"),
             nb::arg("progress").none() = nb::none());
  bind_values(module);
  bind_devices(module);
  bind_options(module);
  bind_session(module);
  bind_training(module);
}
