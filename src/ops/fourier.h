// The discrete Fourier transform.
#pragma once

#include "ir/graph.h"

namespace azl {

// Transforms frames of signals [..., time, parts], where a sample has 1 part if it is real and 2 if
// it is complex. The optional second operand is a window that multiplies each frame. Gives
// [..., frames, bins, 2].
//
// A one-sided spectrum is the first length / 2 + 1 bins. It is the result of the forward transform,
// or the frame of the inverse one, which then gives real samples: [..., frames, length, 1].
struct Fourier {
  static constexpr std::string_view kName = "fourier";

  Dim length;
  Dim step;  // From the start of one frame to that of the next.
  bool inverse = false;
  bool one_sided = false;

  Dim frame_size() const { return inverse && one_sided ? floor_div(length, 2) + 1 : length; }

  Types infer(Graph& graph, ValueSpan inputs) const;
  Shape parameters() const { return {length, step, frame_size()}; }
  bool operator==(const Fourier&) const = default;
};

}  // namespace azl
