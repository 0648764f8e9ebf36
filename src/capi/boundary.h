// What every function of the C ABI does at the boundary: check pointers and stop exceptions.
#pragma once

#include <azolla/azolla.h>

#include <string_view>

#include "base/error.h"

namespace azl::capi {

// The exception being handled as a status. Call it only inside a catch block.
azl_status* current_status() noexcept;

template <class Body>
azl_status* guarded(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return current_status();
  }
}

// Releases a status that is not null, and throws its error.
[[noreturn]] void throw_status(azl_status* status);

[[noreturn]] void null_argument(std::string_view name);

// `pointer`, which is the argument called `name` and must not be null.
template <class T>
T* required(T* pointer, std::string_view name) {
  if (pointer == nullptr) null_argument(name);
  return pointer;
}

// Stores what `make` returns in `*result`, or null if it throws.
template <class T, class Make>
azl_status* create(T** result, const Make& make) noexcept {
  return guarded([&] {
    *required(result, "the pointer for the result") = nullptr;
    *result = make();
  });
}

// A copy that azl_text_release frees.
char* new_text(std::string_view text);

}  // namespace azl::capi
