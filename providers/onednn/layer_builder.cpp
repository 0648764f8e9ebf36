#include "onednn/layer_builder.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/constants.h"
#include "tensor/convert.h"

namespace azl::onednn {
namespace {

using Function = dnnl::algorithm;
using Fused = cpu::FusedIntegerProduct;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

ElementType required_type(DType dtype) {
  const std::optional<ElementType> type = element_type(dtype);
  if (!type) throw Declined{formatted("it does not work in {}", dtype)};
  return *type;
}

bool is_all_zero(Value value) {
  return value.is_constant() &&
         std::ranges::all_of(to_vector<int64_t>(evaluate(value)), [](int64_t x) { return x == 0; });
}

// Plain loops, as opposed to generated code or a vendor's library.
bool is_reference(std::string_view implementation) {
  const auto has = [&](std::string_view word) {
    return implementation.find(word) != std::string::npos;
  };
  return has("ref") || has("simple_n");
}

}  // namespace

void require_floats(Value x) {
  if (!is_float(x.dtype())) throw Declined{formatted("it does not do this in {}", x.dtype())};
}

Layout dense_layout(DType dtype, const Ints& dims, const Ints& order) {
  if (product(dims) == 0) throw Declined{"a tensor is empty"};
  const Ints strides = dense_strides(dims);
  if (order.empty()) return {dims, required_type(dtype), strides};
  Ints moved_dims;
  Ints moved_strides;
  for (const int64_t axis : order) {
    moved_dims.push_back(dims[axis]);
    moved_strides.push_back(strides[axis]);
  }
  return {moved_dims, required_type(dtype), moved_strides};
}

Layout any_layout(DType dtype, const Layout& plain) {
  return {dims_of(plain), required_type(dtype), dnnl::memory::format_tag::any};
}

LayerBuilder::LayerBuilder(const Node& node, const Layout& plain_result, int column_axis)
    : node_(&node), column_axis_(column_axis), layer_{.plain_result = plain_result} {}

void LayerBuilder::use(int role, Value value, const Layout& plain, const Layout& wanted) {
  layer_.uses.push_back({.role = role, .value = value, .plain = plain, .wanted = wanted});
}

void LayerBuilder::use(int role, Tensor literal, const Layout& layout) {
  layer_.uses.push_back(
      {.role = role, .literal = std::move(literal), .plain = layout, .wanted = layout});
}

Layout LayerBuilder::column_layout(DType dtype) const {
  const Ints result = dims_of(layer_.plain_result);
  Ints dims(result.size(), 1);
  dims[column_axis_] = result[column_axis_];
  return dense_layout(dtype, dims);
}

Layout LayerBuilder::add_bias(Value bias, bool is_convolution) {
  if (!bias) return {};
  Layout layout = is_convolution
                      ? dense_layout(bias.dtype(), {dims_of(layer_.plain_result)[column_axis_]})
                      : column_layout(bias.dtype());
  use(DNNL_ARG_BIAS, bias, layout, layout);
  return layout;
}

Layout LayerBuilder::add_epilogue(const cpu::EpilogueTerms& terms, bool is_convolution) {
  add_after_bias(terms);
  return add_bias(terms.bias, is_convolution);
}

void LayerBuilder::add_after_bias(const cpu::EpilogueTerms& terms) {
  if (terms.residual) {
    if (terms.residual.dtype() != node_->output().dtype()) {
      throw Declined{"its residual and its result differ in type"};
    }
    add_summand(terms.residual, 1);
  }
  add_function(terms.activation);
  if (!terms.scale) return;
  add_columns(Function::binary_mul, terms.scale);
  add_columns(Function::binary_add, terms.shift);
}

// Scales are applied as post-ops, which mean the same in every version of oneDNN.
Layout LayerBuilder::add_integer_epilogue(const Fused& op) {
  const Node& node = *node_;
  if (!has_exact_byte_products()) throw Declined{"its int8 sums saturate on this processor"};
  if (!node.input(Fused::kMultipliers)) throw Declined{"it rounds int32 results through floats"};
  if (node.input(1).dtype() != DType::kInt8 || !is_all_zero(node.input(3))) {
    throw Declined{"the weights are not int8 with a zero point of 0"};
  }
  has_zero_point_ = !is_all_zero(node.input(2));
  if (has_zero_point_) {
    use(DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_SRC, node.input(2),
        dense_layout(node.input(2).dtype(), {1}), dense_layout(DType::kInt32, {1}));
  }

  const auto terms = cpu::EpilogueTerms::of(node, Fused::kEpilogueOperands, op.activation);
  add_columns(Function::binary_mul, node.input(Fused::kMultipliers));
  if (terms.bias) add_columns(Function::binary_add, terms.bias);
  add_after_bias(terms);
  if (op.requantization) {
    add_rounding(*op.requantization, op.is_in_steps);
    kernels::ByteCoding last = op.requantization->to;
    if (const Value addend = node.input(Fused::kAddend)) {
      const auto lowest = static_cast<float>((last.is_signed ? -128 : 0) - last.zero);
      add_clamp(lowest, lowest + 255);
      add_linear(last.scale, -op.addend_coding.scale * static_cast<float>(op.addend_coding.zero));
      add_summand(addend, op.addend_coding.scale);
      add_rounding(op.sum_requantization);
      last = op.sum_requantization.to;
    }
    add_linear(1, static_cast<float>(last.zero));
  }
  return add_bias(node.input(Fused::kOffsets), op.conv.has_value());
}

void LayerBuilder::add_binary(Function function, Use operand) {
  operand.role = DNNL_ARG_ATTR_MULTIPLE_POST_OP(steps_.len()) | DNNL_ARG_SRC_1;
  operand.wanted = operand.plain;
  steps_.append_binary(function, operand.plain);
  layer_.uses.push_back(std::move(operand));
}

void LayerBuilder::add_columns(Function function, Value columns) {
  add_binary(function, {.value = columns, .plain = column_layout(DType::kFloat32)});
}

void LayerBuilder::add_summand(Value value, float scale) {
  if (value.dtype() != node_->output().dtype()) throw Declined{"its addend has another type"};
  add_sum(steps_, scale, ElementType::undef);
  layer_.summand = {.role = DNNL_ARG_DST, .value = value, .plain = layer_.plain_result};
}

void LayerBuilder::add_scalar(Function function, float operand) {
  const Ints single(dims_of(layer_.plain_result).size(), 1);
  add_binary(function,
             {.literal = Tensor::scalar(operand), .plain = dense_layout(DType::kFloat32, single)});
}

// Version 2 gives every post-op of one function the parameters of the first.
bool LayerBuilder::add_once(Function function, float alpha, float beta) {
  if (std::ranges::find(functions_, function) != functions_.end()) return false;
  functions_.push_back(function);
  add_activation(steps_, function, alpha, beta);
  return true;
}

void LayerBuilder::add_clamp(float low, float high) {
  if (low == -kInfinity && high == kInfinity) return;
  if (low > high) throw Declined{"its bounds cross"};
  layer_.hides_non_finite = true;
  if (low == 0 && high == kInfinity && add_once(Function::eltwise_relu)) return;
  if (add_once(Function::eltwise_clip, low, high)) return;
  add_scalar(Function::binary_max, low);
  add_scalar(Function::binary_min, high);
}

void LayerBuilder::add_linear(float scale, float shift) {
  if ((scale == 1 && shift == 0) || add_once(Function::eltwise_linear, scale, shift)) return;
  if (scale != 1) add_scalar(Function::binary_mul, scale);
  if (shift != 0) add_scalar(Function::binary_add, shift);
}

// A product with the reciprocal would round some ties wrongly.
void LayerBuilder::add_rounding(const kernels::Requantization& how, bool is_in_steps) {
  layer_.hides_non_finite = true;
  if (is_in_steps) {
    add_clamp(how.low / how.to.scale, how.high / how.to.scale);
  } else {
    add_clamp(how.low, how.high);
    add_scalar(Function::binary_div, how.to.scale);
  }
  add_activation(steps_, Function::eltwise_round);
}

void LayerBuilder::add_function(const kernels::Activation& activation) {
  using enum kernels::Activation::Kind;
  const auto [kind, alpha, beta] = activation;
  if (kind == kNone) return;
  layer_.hides_non_finite = true;
  switch (kind) {
    case kLeakyRelu:
      add_once(Function::eltwise_relu, alpha);
      return;
    case kHardSigmoid:
      add_linear(alpha, beta);
      return add_clamp(0, 1);
    case kHardSwish:
      // Version 2 has no other.
      if (std::abs(6 * alpha - 1) > 1e-6F || beta != 0.5F) throw Declined{"an unusual hard swish"};
      return add_activation(steps_, Function::eltwise_hardswish, alpha, beta);
    case kSigmoid:
      return add_activation(steps_, Function::eltwise_logistic);
    case kSilu:
      return add_activation(steps_, Function::eltwise_swish, 1);
    case kTanh:
      return add_activation(steps_, Function::eltwise_tanh);
    case kGelu:
      return add_activation(steps_, Function::eltwise_gelu_erf);
    case kGeluTanh:
      return add_activation(steps_, Function::eltwise_gelu_tanh);
    default:
      return add_clamp(alpha, beta);
  }
}

Attributes LayerBuilder::attributes() const {
  Attributes attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_post_ops(steps_);
  if (has_zero_point_) expect_source_zero_point(attributes);
  return attributes;
}

Layer LayerBuilder::finish(dnnl::primitive_desc description, bool hides_non_finite) {
  const std::string_view implementation = description.impl_info_str();
  if (is_reference(implementation)) {
    throw Declined{formatted("it has only its reference code ({}) for this", implementation)};
  }
  // In version 2.6 it takes the wrong channel's operand of a post-op, where there are groups.
  if (implementation.find("gemm_s8") != std::string::npos) {
    throw Declined{formatted("its only code for this ({}) is unreliable", implementation)};
  }
  for (Use& use : layer_.uses) {
    if (use.wanted.is_zero()) use.wanted = description.query_md(dnnl::query::exec_arg_md, use.role);
  }
  if (layer_.summand) layer_.summand->wanted = description.dst_desc(0);
  layer_.description = std::move(description);
  layer_.hides_non_finite = layer_.hides_non_finite || hides_non_finite;
  return std::move(layer_);
}

}  // namespace azl::onednn
