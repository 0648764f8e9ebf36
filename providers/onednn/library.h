// oneDNN's C++ interface, with the differences between its versions 2 and 3 smoothed over.
#pragma once

#include <oneapi/dnnl/dnnl.hpp>
#include <optional>
#include <string>

#include "base/integers.h"
#include "tensor/dtype.h"

namespace azl::onednn {

using Layout = dnnl::memory::desc;
using ElementType = dnnl::memory::data_type;

const dnnl::engine& engine();

// "oneDNN 3.9.1"
std::string version_text();

// Whether products of bytes are exact here. Without VNNI oneDNN's 16-bit sums saturate.
bool has_exact_byte_products();

// Nothing for a type that this provider does not work in.
std::optional<ElementType> element_type(DType dtype);

Ints dims_of(const Layout& layout);

void add_activation(dnnl::post_ops& steps, dnnl::algorithm function, float alpha = 0,
                    float beta = 0);
void add_sum(dnnl::post_ops& steps, float scale, ElementType type);

// Says that the source has one zero point, which is given when the primitive runs.
void expect_source_zero_point(dnnl::primitive_attr& attributes);

// A sliding window. oneDNN counts a dilation from 0.
struct Sliding {
  Ints size;
  Ints strides;
  Ints dilations;
  Ints before;
  Ints after;
};

// An empty bias is none.
struct Operands {
  Layout source;
  Layout weights;
  Layout bias;
  Layout result;
};

// Each is for inference, and throws dnnl::error if there is no implementation.
using Attributes = dnnl::primitive_attr;
dnnl::primitive_desc convolution(const Operands& x, const Sliding& window, const Attributes& how);
dnnl::primitive_desc deconvolution(const Operands& x, const Sliding& window, const Attributes& how);
dnnl::primitive_desc matrix_product(const Operands& x, const Attributes& how);
dnnl::primitive_desc pooling(dnnl::algorithm kind, const Operands& x, const Sliding& window,
                             const Attributes& how);
dnnl::primitive_desc layer_norm(const Layout& rows, float epsilon, dnnl::normalization_flags flags,
                                const Attributes& how);

// Along the second axis.
dnnl::primitive_desc softmax(const Layout& data, const Attributes& how);

// The second operand is `weights`.
dnnl::primitive_desc binary(dnnl::algorithm function, const Operands& x, const Attributes& how);

}  // namespace azl::onednn
