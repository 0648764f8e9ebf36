// The packed block formats of GGUF files.
#pragma once

#include "ir/graph.h"
#include "tensor/gguf.h"

namespace azl {

// From uint8 [blocks, the bytes of a block] to float32 [blocks, the elements of a block].
struct DecodeGguf {
  static constexpr std::string_view kName = "decode_gguf";

  const GgufFormat* format;

  Types infer(Graph& /*graph*/, ValueSpan inputs) const {
    const Value x = inputs[0];
    AZL_ASSERT(x.dtype() == DType::kUint8 && x.rank() == 2 && x.dim(1).is(format->bytes));
    return {{DType::kFloat32, {x.dim(0), format->elements}}};
  }

  std::string describe() const { return std::string(format->name); }
  bool operator==(const DecodeGguf&) const = default;
};

}  // namespace azl
