// Elements of 2, 4 or 6 bits, which form one stream with the first element in the lowest bits.
#pragma once

#include <cstdint>

namespace azl {

// Gives each of `count` elements of `bits` bits a byte of its own, with the high bits zero.
void unpack_bits(const void* packed, int bits, uint8_t* codes, int64_t count);

// Packs the low `bits` bits of each code. The unused bits of the last byte become zero.
void pack_bits(const uint8_t* codes, int bits, void* packed, int64_t count);

}  // namespace azl
