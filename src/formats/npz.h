// NumPy's .npz archives, as `numpy.savez` writes them. Compressed ones are refused.
#pragma once

#include <map>
#include <string>

#include "tensor/tensor.h"

namespace azl {

std::map<std::string, Tensor> read_npz(const std::string& path);

}  // namespace azl
