// The block formats in which GGUF files hold quantised weights.
#pragma once

#include <cstdint>
#include <string_view>

namespace azl {

struct GgufFormat {
  std::string_view name;  // "q4_0"
  int64_t elements;       // In one block.
  int64_t bytes;
  void (*decode)(const uint8_t* block, float* values);  // The block need not be aligned.
};

// Null if there is no such format.
const GgufFormat* find_gguf_format(std::string_view name);

}  // namespace azl
