// Safetensors files: a JSON header, and then the elements of named tensors.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "tensor/tensor.h"

namespace azl {

struct Safetensors {
  std::map<std::string, Tensor, std::less<>> tensors;
  std::map<std::string, std::string, std::less<>> metadata;
};

// The tensors refer to the mapped file, and may be misaligned.
Safetensors read_safetensors(const std::string& path);

// Atomic. Names and metadata must be UTF-8.
void write_safetensors(const std::string& path, const Safetensors& contents);

}  // namespace azl
