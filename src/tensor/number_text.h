// Casts between numbers and their text. Neither depends on the process's locale.
#pragma once

#include <string>
#include <vector>

#include "tensor/tensor.h"

namespace azl {

// Floats get the fewest digits that read back as the same value of their compute type, or "NaN",
// "INF" or "-INF". Booleans are "0" and "1".
std::vector<std::string> numbers_to_text(const Tensor& numbers);

// Takes plain and scientific notation and the words above, in any case; other text is an error.
// Integers are read exactly, and the rest follows `convert`.
Tensor numbers_from_text(const Tensor& strings, DType to);

}  // namespace azl
