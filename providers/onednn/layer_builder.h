// Gathers the operands and the post-ops of a layer.
#pragma once

#include "cpu/epilogue.h"
#include "cpu/fused_quantized.h"
#include "onednn/layer.h"

namespace azl::onednn {

void require_floats(Value x);

// Row-major memory, with the axes taken in `order` if one is given.
Layout dense_layout(DType dtype, const Ints& dims, const Ints& order = {});

// The same sizes, in whatever arrangement the primitive prefers.
Layout any_layout(DType dtype, const Layout& plain);

class LayerBuilder {
 public:
  // The columns of the result, which are a convolution's channels, lie along `column_axis`.
  LayerBuilder(const Node& node, const Layout& plain_result, int column_axis);

  void use(int role, Value value, const Layout& plain, const Layout& wanted = {});
  void use(int role, Tensor literal, const Layout& layout);

  // Each adds post-ops, and returns the layout of the bias that the primitive itself is to add.
  Layout add_epilogue(const cpu::EpilogueTerms& terms, bool is_convolution);
  Layout add_integer_epilogue(const cpu::FusedIntegerProduct& op);

  void add_function(const kernels::Activation& activation);
  void add_linear(float scale, float shift);

  // Gives the code less its zero point. With `is_in_steps`, values are already divided by the
  // scale.
  void add_rounding(const kernels::Requantization& how, bool is_in_steps = false);

  Attributes attributes() const;

  Layer finish(dnnl::primitive_desc description, bool hides_non_finite = false);

 private:
  Layout column_layout(DType dtype) const;
  Layout add_bias(Value bias, bool is_convolution);
  void add_after_bias(const cpu::EpilogueTerms& terms);
  void add_binary(dnnl::algorithm function, Use operand);
  void add_columns(dnnl::algorithm function, Value columns);
  void add_scalar(dnnl::algorithm function, float operand);
  bool add_once(dnnl::algorithm function, float alpha = 0, float beta = 0);
  void add_summand(Value value, float scale);
  void add_clamp(float low, float high);

  const Node* node_;
  int column_axis_;
  Layer layer_;
  dnnl::post_ops steps_;
  std::vector<dnnl::algorithm> functions_;
  bool has_zero_point_ = false;
};

}  // namespace azl::onednn
