// The same bits as another element type of the same width.
#pragma once

#include "ir/graph.h"

namespace azl {

struct BitCast {
  static constexpr std::string_view kName = "bit_cast";

  DType to;

  Types infer(Graph& /*graph*/, ValueSpan inputs) const {
    const DType from = inputs[0].dtype();
    if (from == DType::kString || to == DType::kString || bit_width(from) != bit_width(to)) {
      fail("cannot reinterpret the bits of {} as {}", inputs[0], to);
    }
    return {{to, inputs[0].shape()}};
  }

  bool operator==(const BitCast&) const = default;
};

}  // namespace azl
