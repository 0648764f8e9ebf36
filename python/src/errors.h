// Turns the library's errors into Python's exceptions.
#pragma once

#include <azolla/azolla.h>

#include <exception>

namespace azolla::python {

// For nanobind to register.
void translate_error(const std::exception_ptr& exception, void* unused);

// After a run that left a Python exception set. One that stopped the run is raised as it is, and
// one from a custom operator becomes the cause of the error that names the node.
[[noreturn]] void raise_pending(azl_status* status);

}  // namespace azolla::python
