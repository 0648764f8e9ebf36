// Convolutions, in any number of spatial axes. Images are channels-last, [N, spatial..., C], and
// weights keep ONNX's layout. Both operands have one numeric type; a bias is a separate addition.
#pragma once

#include "ops/window.h"

namespace azl {

// Operands: the image, and weights [M, C / groups, kernel...].
struct Conv {
  static constexpr std::string_view kName = "conv";

  Window window;
  int64_t groups = 1;

  Types infer(Graph& graph, ValueSpan inputs) const;
  Shape parameters() const { return window.parameters(); }
  std::string describe() const;
  bool operator==(const Conv&) const = default;
};

// The adjoint of Conv. Operands: the image, and weights [C, M / groups, kernel...]. The window
// slides over the output, so its padding crops.
struct ConvTranspose {
  static constexpr std::string_view kName = "conv_transpose";

  Window window;
  int64_t groups = 1;

  Types infer(Graph& graph, ValueSpan inputs) const;
  Shape parameters() const { return window.parameters(); }
  std::string describe() const;
  bool operator==(const ConvTranspose&) const = default;
};

}  // namespace azl
