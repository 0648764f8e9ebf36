// Each decoder does its float32 arithmetic in the order that ONNX's DequantizePacked specifies.
#include "tensor/gguf.h"

#include <bit>
#include <cmath>

#include "tensor/gguf_codebooks.h"
#include "tensor/narrow_float.h"

namespace azl {
namespace {

using Block = const uint8_t*;

constexpr float kNonlinear4[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                 1,    13,   25,  38,  53,  69,  89,  113};
constexpr float kTwiceFloat4[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

uint32_t read16(Block bytes) {
  return bytes[0] | bytes[1] << 8;
}

uint32_t read32(Block bytes) {
  return read16(bytes) | read16(bytes + 2) << 16;
}

float half(Block bytes) {
  return float16_to_float(static_cast<uint16_t>(read16(bytes)));
}

// Code `i`, where each run of `run` bytes gives the low `bits` of all its bytes, then the next bits
// of them all, and so on. A run of 1 is an ordinary stream of bits.
int code(Block bytes, int bits, int run, int i) {
  const int planes = 8 / bits;
  const int byte = i / (run * planes) * run + i % run;
  return (bytes[byte] >> (i / run % planes * bits)) & ((1 << bits) - 1);
}

int field(uint32_t word, int first, int bits) {
  return static_cast<int>((word >> first) & ((1U << bits) - 1));
}

float times(float scale, int steps) {
  return scale * static_cast<float>(steps);
}

// ---- Linear formats. Each function gives element `i` of a block. ----

float q1_0(Block b, int i) {
  return code(b + 2, 1, 1, i) != 0 ? half(b) : -half(b);
}

float q2_0(Block b, int i) {
  return times(half(b), code(b + 2, 2, 1, i) - 1);
}

float q4_0(Block b, int i) {
  return times(half(b), code(b + 2, 4, 16, i) - 8);
}

float q4_1(Block b, int i) {
  return times(half(b), code(b + 4, 4, 16, i)) + half(b + 2);
}

int five_bits(Block bytes, int i) {
  return code(bytes, 1, 1, i) << 4 | code(bytes + 4, 4, 16, i);
}

float q5_0(Block b, int i) {
  return times(half(b), five_bits(b + 2, i) - 16);
}

float q5_1(Block b, int i) {
  return times(half(b), five_bits(b + 4, i)) + half(b + 2);
}

float q8_0(Block b, int i) {
  return times(half(b), static_cast<int8_t>(b[2 + i]));
}

float q8_1(Block b, int i) {
  return times(half(b), static_cast<int8_t>(b[4 + i]));
}

float q8_k(Block b, int i) {
  return times(std::bit_cast<float>(read32(b)), static_cast<int8_t>(b[4 + i]));
}

float q2_k(Block b, int i) {
  const float scale = times(half(b + 80), b[i / 16] & 15);
  return times(scale, code(b + 16, 2, 32, i)) - times(half(b + 82), b[i / 16] >> 4);
}

float q3_k(Block b, int i) {
  const int scale = code(b + 96, 4, 8, i / 16) | code(b + 104, 2, 4, i / 16) << 4;
  const int steps = code(b + 32, 2, 32, i) | code(b, 1, 32, i) << 2;
  return times(times(half(b + 108), scale - 32), steps - 4);
}

// Twelve bytes hold a 6-bit scale and a 6-bit minimum for each 32 elements.
float with_scale_and_minimum(Block b, int i, int steps) {
  const int group = i / 32;
  const auto six_bits = [&](int which) {
    const uint8_t shared = b[4 + 4 * which + group % 4];
    return group < 4 ? shared & 63 : field(b[8 + group], 4 * which, 4) | (shared >> 6) << 4;
  };
  return times(times(half(b), six_bits(0)), steps) - times(half(b + 2), six_bits(1));
}

float q4_k(Block b, int i) {
  return with_scale_and_minimum(b, i, code(b + 16, 4, 32, i));
}

float q5_k(Block b, int i) {
  return with_scale_and_minimum(b, i, code(b + 48, 4, 32, i) | code(b + 16, 1, 32, i) << 4);
}

float q6_k(Block b, int i) {
  const float scale = times(half(b + 208), static_cast<int8_t>(b[192 + i / 16]));
  return times(scale, (code(b, 4, 64, i) | code(b + 128, 2, 32, i) << 4) - 32);
}

// A byte is a fraction whose digits in base 3 are the codes. The runs have 32, 16 and 4 bytes.
float tq1_0(Block b, int i) {
  constexpr int kPowers[] = {1, 3, 9, 27, 81};
  const int first_byte = i < 160 ? 0 : i < 240 ? 32 : 48;
  const int run = i < 160 ? 32 : i < 240 ? 16 : 4;
  const int at = i - first_byte * 5;
  const int fraction = (b[first_byte + at % run] * kPowers[at / run]) & 255;
  return times(half(b + 52), fraction * 3 / 256 - 1);
}

float tq2_0(Block b, int i) {
  return times(half(b + 64), code(b, 2, 32, i) - 1);
}

// ---- Formats with a table of 16 values ----

float iq4_nl(Block b, int i) {
  return half(b) * kNonlinear4[code(b + 2, 4, 16, i)];
}

float iq4_xs(Block b, int i) {
  const int scale = code(b + 4, 4, 1, i / 32) | code(b + 2, 2, 1, i / 32) << 4;
  return times(half(b), scale - 32) * kNonlinear4[code(b + 8, 4, 16, i)];
}

float mxfp4(Block b, int i) {
  return std::ldexp(1.0F, b[0] - 128) * kTwiceFloat4[code(b + 1, 4, 16, i)];
}

// The scales are float8_e4m3fn without the sign, and its NaN counts as zero.
float nvfp4(Block b, int i) {
  const int exponent = field(b[i / 16], 3, 4);
  const auto mantissa = static_cast<float>(field(b[i / 16], 0, 3));
  const float scale =
      exponent == 0 ? std::ldexp(mantissa, -10) : std::ldexp(8 + mantissa, exponent - 11);
  return (b[i / 16] == 127 ? 0 : scale) * kTwiceFloat4[code(b + 4, 4, 8, i)];
}

// ---- Formats with a codebook of vectors, and a sign bit for each element ----

float with_sign(float value, int signs, int i) {
  return field(signs, i % 8, 1) != 0 ? -value : value;
}

// The eighth sign makes the number of minus signs even.
int even_signs(int seven) {
  return seven | (std::popcount(static_cast<unsigned>(seven)) & 1) << 7;
}

float odd_scale(Block b, int steps, float unit) {
  return half(b) * (0.5F + static_cast<float>(steps)) * unit;
}

float iq2_xxs(Block b, int i) {
  const Block group = b + 2 + i / 32 * 8;
  const uint32_t word = read32(group + 4);
  const float value = kIq2XxsCodebook.at(group[i / 8 % 4], i % 8);
  const int signs = even_signs(field(word, i / 8 % 4 * 7, 7));
  return with_sign(odd_scale(b, field(word, 28, 4), 0.25F) * value, signs, i);
}

float iq2_xs(Block b, int i) {
  const uint32_t word = read16(b + 2 + i / 8 * 2);
  const float value = kIq2XsCodebook.at(field(word, 0, 9), i % 8);
  const int signs = even_signs(field(word, 9, 7));
  return with_sign(odd_scale(b, code(b + 66, 4, 1, i / 16), 0.25F) * value, signs, i);
}

float iq2_s(Block b, int i) {
  const float value = kIq2SCodebook.at(b[2 + i / 8] | code(b + 66, 2, 1, i / 8) << 8, i % 8);
  return with_sign(odd_scale(b, code(b + 74, 4, 1, i / 16), 0.25F) * value, b[34 + i / 8], i);
}

float iq3_xxs(Block b, int i) {
  const uint32_t word = read32(b + 66 + i / 32 * 4);
  const float value = kIq3XxsCodebook.at(b[2 + i / 4], i % 4);
  const int signs = even_signs(field(word, i / 8 % 4 * 7, 7));
  return with_sign(odd_scale(b, field(word, 28, 4), 0.5F) * value, signs, i);
}

float iq3_s(Block b, int i) {
  const float value = kIq3SCodebook.at(b[2 + i / 4] | code(b + 66, 1, 1, i / 4) << 8, i % 4);
  return with_sign(times(half(b), 1 + 2 * code(b + 106, 4, 1, i / 32)) * value, b[74 + i / 8], i);
}

float shifted_ternary(int entry, int is_lowered, int i) {
  return kIq1Codebook.at(entry, i % 8) + (is_lowered != 0 ? -0.125F : 0.125F);
}

float iq1_s(Block b, int i) {
  const uint32_t word = read16(b + 34 + i / 32 * 2);
  const int entry = b[2 + i / 8] | field(word, i / 8 % 4 * 3, 3) << 8;
  return times(half(b), 2 * field(word, 12, 3) + 1) * shifted_ternary(entry, field(word, 15, 1), i);
}

// The block's float16 scale is spread over the top four bits of four words.
float iq1_m(Block b, int i) {
  int bits = 0;
  for (int word = 0; word < 4; ++word) bits |= field(read16(b + 48 + 2 * word), 12, 4) << 4 * word;
  const int steps = field(read16(b + 48 + i / 64 * 2), i / 16 % 4 * 3, 3);
  const float scale = times(float16_to_float(static_cast<uint16_t>(bits)), 2 * steps + 1);
  const int high = code(b + 32, 4, 1, i / 8);
  return scale * shifted_ternary(b[i / 8] | (high & 7) << 8, high & 8, i);
}

template <float (*kElement)(Block, int), int kElements>
constexpr GgufFormat format(std::string_view name, int64_t bytes) {
  return {name, kElements, bytes, [](Block block, float* values) {
            for (int i = 0; i < kElements; ++i) values[i] = kElement(block, i);
          }};
}

constexpr GgufFormat kFormats[] = {
    format<q1_0, 128>("q1_0", 18),       format<q2_0, 64>("q2_0", 18),
    format<q4_0, 32>("q4_0", 18),        format<q4_1, 32>("q4_1", 20),
    format<q5_0, 32>("q5_0", 22),        format<q5_1, 32>("q5_1", 24),
    format<q8_0, 32>("q8_0", 34),        format<q8_1, 32>("q8_1", 36),
    format<q2_k, 256>("q2_k", 84),       format<q3_k, 256>("q3_k", 110),
    format<q4_k, 256>("q4_k", 144),      format<q5_k, 256>("q5_k", 176),
    format<q6_k, 256>("q6_k", 210),      format<q8_k, 256>("q8_k", 292),
    format<tq1_0, 256>("tq1_0", 54),     format<tq2_0, 256>("tq2_0", 66),
    format<iq4_nl, 32>("iq4_nl", 18),    format<iq4_xs, 256>("iq4_xs", 136),
    format<mxfp4, 32>("mxfp4", 17),      format<nvfp4, 64>("nvfp4", 36),
    format<iq2_xxs, 256>("iq2_xxs", 66), format<iq2_xs, 256>("iq2_xs", 74),
    format<iq2_s, 256>("iq2_s", 82),     format<iq3_xxs, 256>("iq3_xxs", 98),
    format<iq3_s, 256>("iq3_s", 110),    format<iq1_s, 256>("iq1_s", 50),
    format<iq1_m, 256>("iq1_m", 56),
};

}  // namespace

const GgufFormat* find_gguf_format(std::string_view name) {
  for (const GgufFormat& known : kFormats) {
    if (known.name == name) return &known;
  }
  return nullptr;
}

}  // namespace azl
