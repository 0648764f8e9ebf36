// Leaving and entering the interpreter.
//
// Once Python is exiting, a daemon thread that asks for the GIL is ended with pthread_exit, and
// that aborts the process if it unwinds through nanobind. These leave such a thread asleep instead.
#pragma once

#include <nanobind/nanobind.h>

#include <initializer_list>

namespace azolla::python {

namespace nb = nanobind;

// The result of a function of Python's C API, which is null if it raised.
inline nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

nb::object call(nb::handle function, std::initializer_list<nb::handle> arguments);

// Lets other threads run Python until the end of the scope.
class ReleasedGil {
 public:
  ReleasedGil();
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil();
};

// Enters the interpreter until the end of the scope, from any thread, in it already or not.
class HeldGil {
 public:
  HeldGil();
  HeldGil(const HeldGil&) = delete;
  HeldGil& operator=(const HeldGil&) = delete;
  ~HeldGil();

 private:
  PyGILState_STATE previous_;
};

// Runs Python's signal handlers from inside a ReleasedGil. If one raises, the exception stays set
// and the result is not 0.
int handle_signals(void* unused);

}  // namespace azolla::python
