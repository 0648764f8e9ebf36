// Streams of small codes along the last axis. Each group of codes is a number in some radix, first
// code lowest, and the groups' bits follow each other through the words, low bits first.
#pragma once

#include "ir/graph.h"

namespace azl {

struct CodeGroups {
  int64_t radix;
  int64_t size;

  // The bits that a group takes. Throws unless the radix is in [2, 256] and a group fits an int64.
  int width() const;

  bool operator==(const CodeGroups&) const = default;
};

// From uint8 codes to uint8 or uint32 words.
struct PackCodes {
  static constexpr std::string_view kName = "pack_codes";

  CodeGroups groups;
  DType word;

  Types infer(Graph& graph, ValueSpan inputs) const;
  bool operator==(const PackCodes&) const = default;
};

struct UnpackCodes {
  static constexpr std::string_view kName = "unpack_codes";

  CodeGroups groups;
  Dim count;

  Types infer(Graph& graph, ValueSpan inputs) const;
  Shape parameters() const { return {count}; }
  bool operator==(const UnpackCodes&) const = default;
};

}  // namespace azl
