#include "interpreter.h"

#include <chrono>
#include <thread>

namespace azolla::python {
namespace {

thread_local PyThreadState* released_state = nullptr;

// `enter` calls only C functions, so nothing but the end of the thread can unwind out of it.
template <class Enter>
auto or_sleep(const Enter& enter) {
  try {
    return enter();
  } catch (...) {
    while (true) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

void release_gil() {
  released_state = PyEval_SaveThread();
}

void take_gil() {
  or_sleep([] { PyEval_RestoreThread(released_state); });
}

}  // namespace

nb::object call(nb::handle function, std::initializer_list<nb::handle> arguments) {
  static_assert(sizeof(nb::handle) == sizeof(PyObject*));
  const auto* objects = reinterpret_cast<PyObject* const*>(arguments.begin());
  return checked(or_sleep(
      [&] { return PyObject_Vectorcall(function.ptr(), objects, arguments.size(), nullptr); }));
}

ReleasedGil::ReleasedGil() {
  release_gil();
}

ReleasedGil::~ReleasedGil() {
  take_gil();
}

HeldGil::HeldGil() : previous_(or_sleep(PyGILState_Ensure)) {}

HeldGil::~HeldGil() {
  PyGILState_Release(previous_);
}

int handle_signals(void*) {
  take_gil();
  const int result = or_sleep(PyErr_CheckSignals);
  release_gil();
  return result;
}

}  // namespace azolla::python
