// NumPy's .npy files.
#pragma once

#include <string>
#include <string_view>

#include "tensor/tensor.h"

namespace azl {

// Reads any header version, byte order and axis order; the result is dense and aligned. Unicode
// strings become UTF-8. The format has no names for bfloat16 and the narrower types: NumPy saves
// them as untyped bytes, one element to each, and these are read as `expected` if they fit it.
Tensor read_npy(const std::string& path, DType expected = DType::kUndefined);

// The same for a file's contents, which are copied.
Tensor parse_npy(std::string_view file, DType expected = DType::kUndefined);

// Atomic. A type that the format cannot name is widened, exactly, to float32, int8 or uint8.
void write_npy(const std::string& path, const Tensor& tensor);

}  // namespace azl
