// A tensor's elements as text, and where two values differ.
#pragma once

#include <optional>
#include <string>

#include "tensor/datum.h"

namespace azl::tools {

// The element at a row-major position: "1.5", "true", or a string's characters.
std::string element_text(const Tensor& tensor, int64_t position);

// Floats agree if |got - expected| <= absolute + relative * |expected|, or both are NaN. Every
// other type must be equal.
struct Tolerance {
  double relative = 1e-3;
  double absolute = 1e-7;
};

// The first difference in kind, type, shape or elements, for a person to read.
std::optional<std::string> first_difference(const Datum& got, const Datum& expected,
                                            Tolerance tolerance);

}  // namespace azl::tools
