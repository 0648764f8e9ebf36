#include "tensor/packed.h"

namespace azl {

void unpack_bits(const void* packed, int bits, uint8_t* codes, int64_t count) {
  const auto* next = static_cast<const uint8_t*>(packed);
  uint32_t pending = 0;
  int pending_bits = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (pending_bits < bits) {
      pending |= uint32_t{*next++} << pending_bits;
      pending_bits += 8;
    }
    codes[i] = static_cast<uint8_t>(pending & ((1U << bits) - 1));
    pending >>= bits;
    pending_bits -= bits;
  }
}

void pack_bits(const uint8_t* codes, int bits, void* packed, int64_t count) {
  auto* next = static_cast<uint8_t*>(packed);
  uint32_t pending = 0;
  int pending_bits = 0;
  for (int64_t i = 0; i < count; ++i) {
    pending |= (codes[i] & ((1U << bits) - 1)) << pending_bits;
    pending_bits += bits;
    if (pending_bits >= 8) {
      *next++ = static_cast<uint8_t>(pending);
      pending >>= 8;
      pending_bits -= 8;
    }
  }
  if (pending_bits > 0) *next = static_cast<uint8_t>(pending);
}

}  // namespace azl
