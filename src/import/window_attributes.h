// Reads the attributes that ONNX's convolutions and pools share.
#pragma once

#include "import/node_context.h"
#include "ops/convolution.h"
#include "ops/window.h"

namespace azl::import {

// From strides, dilations, pads, auto_pad and ceil_mode. `input` and `kernel` are spatial sizes.
Window read_window(const NodeContext& node, DimSpan input, DimSpan kernel);

// For Window::transposed_sizes: also from output_padding and output_shape.
Window read_transposed_window(const NodeContext& node, DimSpan input, DimSpan kernel);

// The attributes of Conv and its relatives, for an input and weights in ONNX's layout.
Conv read_conv(const NodeContext& node, Value x, Value weights);
ConvTranspose read_conv_transpose(const NodeContext& node, Value x, Value weights);

}  // namespace azl::import
