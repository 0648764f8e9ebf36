#include "onednn/layer.h"

#include <numeric>

#include "cpu/fused_conv.h"
#include "cpu/fused_matmul.h"
#include "onednn/layer_builder.h"
#include "onednn/minor_layers.h"
#include "ops/matmul.h"
#include "ops/norm.h"
#include "ops/pool.h"

namespace azl::onednn {
namespace {

using cpu::EpilogueTerms;
using cpu::FusedConv;
using cpu::FusedIntegerProduct;
using cpu::FusedMatMul;

constexpr int kMostSpatialAxes = 3;
constexpr int kMostMatrixAxes = 6;

// oneDNN names the channels second, wherever they lie in memory.
Layout image_layout(Value image, const Situation& situation) {
  if (image.rank() - 2 > kMostSpatialAxes) throw Declined{"it has too many spatial axes"};
  Ints order = {0, image.rank() - 1};
  for (int axis = 1; axis + 1 < image.rank(); ++axis) order.push_back(axis);
  return dense_layout(image.dtype(), situation.sizes(image.shape()), order);
}

// oneDNN wants [groups, outputs, inputs, kernel...], without the groups if there is one.
Layout filter_layout(Value weights, const FusedConv& op, const Situation& situation) {
  Ints dims = situation.sizes(weights.shape());
  if (op.groups > 1) {
    dims[0] /= op.groups;
    dims.insert(dims.begin(), op.groups);
  }
  Ints order(dims.size());
  std::iota(order.begin(), order.end(), 0);
  const size_t first = op.groups > 1 ? 1 : 0;
  if (op.transposed) std::swap(order[first], order[first + 1]);
  return dense_layout(weights.dtype(), dims, order);
}

Sliding sliding(const Window& window, const Situation& situation) {
  // Generated code counts offsets in 32 bits.
  constexpr int64_t kMostStep = 1 << 12;
  Sliding result;
  for (const WindowAxis& axis : window.axes) {
    const int64_t before = situation.size(axis.before);
    const int64_t after = situation.size(axis.after);
    const int64_t extent = situation.size(axis.extent());
    if (std::min(before, after) < 0 || std::max(before, after) >= extent) {
      throw Declined{"its padding is negative, or as wide as its window"};
    }
    if (std::max(axis.stride, extent) > kMostStep) throw Declined{"its window is too large"};
    result.size.push_back(situation.size(axis.size));
    result.strides.push_back(axis.stride);
    result.dilations.push_back(result.size.back() > 1 ? axis.dilation - 1 : 0);
    result.before.push_back(before);
    result.after.push_back(after);
  }
  return result;
}

// `integer` is the node's operator if that works on codes.
Layer convolution_layer(const Node& node, const FusedConv& op, const FusedIntegerProduct* integer,
                        const Situation& situation) {
  const Layout source = image_layout(node.input(0), situation);
  const Layout weights = filter_layout(node.input(1), op, situation);
  const Layout result = image_layout(node.output(), situation);
  LayerBuilder builder(node, result, 1);
  builder.use(DNNL_ARG_SRC, node.input(0), source);
  builder.use(DNNL_ARG_WEIGHTS, node.input(1), weights);
  const auto terms = EpilogueTerms::of(node, FusedConv::kEpilogueOperands, op.activation);
  if (op.transposed && (terms.residual || terms.scale || op.activation != kernels::Activation())) {
    throw Declined{"it has only reference code for the post-ops of a transposed convolution"};
  }
  const Operands operands = {any_layout(node.input(0).dtype(), source),
                             any_layout(node.input(1).dtype(), weights),
                             integer != nullptr ? builder.add_integer_epilogue(*integer)
                                                : builder.add_epilogue(terms, true),
                             any_layout(node.output().dtype(), result)};
  const auto describe = op.transposed ? deconvolution : convolution;
  return builder.finish(describe(operands, sliding(op.window, situation), builder.attributes()));
}

// With one right matrix, all the left ones are rows of a single matrix.
Layout matrices_layout(Value matrices, int rank, const Situation& situation) {
  Ints dims = situation.sizes(matrices.shape());
  if (rank == 2) dims = {product(IntSpan(dims).first(dims.size() - 1)), dims.back()};
  dims.insert(dims.begin(), rank - dims.size(), 1);
  return dense_layout(matrices.dtype(), dims);
}

template <class AddEpilogue>
Layer product_layer(const Node& node, Value right, const Situation& situation,
                    const AddEpilogue& add_epilogue) {
  const int rank = right.rank() == 2 ? 2 : node.output().rank();
  if (rank > kMostMatrixAxes) throw Declined{"it has too many axes"};
  const Layout left = matrices_layout(node.input(0), rank, situation);
  const Layout weights = matrices_layout(right, rank, situation);
  const Layout result = matrices_layout(node.output(), rank, situation);
  LayerBuilder builder(node, result, rank - 1);
  builder.use(DNNL_ARG_SRC, node.input(0), left);
  builder.use(DNNL_ARG_WEIGHTS, right, weights);
  const Operands operands = {left,
                             right.is_constant() ? any_layout(right.dtype(), weights) : weights,
                             add_epilogue(builder), result};
  return builder.finish(matrix_product(operands, builder.attributes()));
}

Layer float_product_layer(const Node& node, Value right, const EpilogueTerms& terms,
                          const Situation& situation) {
  require_floats(right);
  if (right.dtype() != node.input(0).dtype()) throw Declined{"its weights are compressed"};
  return product_layer(node, right, situation,
                       [&](LayerBuilder& builder) { return builder.add_epilogue(terms, false); });
}

Layer integer_layer(const Node& node, const FusedIntegerProduct& op, const Situation& situation) {
  if (op.conv) return convolution_layer(node, {op.conv->window, op.conv->groups}, &op, situation);
  return product_layer(node, node.input(1), situation,
                       [&](LayerBuilder& builder) { return builder.add_integer_epilogue(op); });
}

dnnl::algorithm pooling_kind(const Pool& op) {
  if (op.kind == Pool::Kind::kMaximum) return dnnl::algorithm::pooling_max;
  if (op.kind == Pool::Kind::kMean) return dnnl::algorithm::pooling_avg_exclude_padding;
  if (op.kind == Pool::Kind::kSum || op.window.count == Window::Count::kOverhanging) {
    throw Declined{"it has no such kind of pool"};
  }
  return dnnl::algorithm::pooling_avg_include_padding;
}

Layer pool_layer(const Node& node, const Pool& op, const Situation& situation) {
  const Value x = node.input(0);
  if (op.kind != Pool::Kind::kMaximum) require_floats(x);
  const Layout source = image_layout(x, situation);
  const Layout result = image_layout(node.output(), situation);
  Sliding window = sliding(op.window, situation);
  for (size_t i = 0; i < window.size.size(); ++i) {
    if (window.dilations[i] != 0) throw Declined{"its window is dilated"};
    // The last window may overhang the padding, or a window in the padding may be left out.
    const int64_t covered = (dims_of(result)[i + 2] - 1) * window.strides[i] + window.size[i];
    window.after[i] = std::max<int64_t>(covered - window.before[i] - dims_of(source)[i + 2], 0);
  }
  LayerBuilder builder(node, result, 1);
  builder.use(DNNL_ARG_SRC, x, source);
  const Operands operands = {.source = situation.layout(x, source),
                             .result = any_layout(x.dtype(), result)};
  return builder.finish(pooling(pooling_kind(op), operands, window, builder.attributes()),
                        op.kind == Pool::Kind::kMaximum);
}

Layer norm_layer(const Node& node, const Norm& op, const Situation& situation) {
  if (!op.centre) throw Declined{"it has no RMS normalisation"};
  const Layout rows = matrices_layout(node.input(0), 2, situation);
  LayerBuilder builder(node, rows, 1);
  builder.use(DNNL_ARG_SRC, node.input(0), rows);
  auto flags = dnnl::normalization_flags::none;
  const auto add = [&](Value vector, int role, dnnl::normalization_flags flag) {
    if (!vector) return;
    const Ints dims = situation.sizes(vector.shape());
    builder.use(role, vector, dense_layout(vector.dtype(), dims),
                dense_layout(DType::kFloat32, dims));
    flags |= flag;
  };
  add(node.input(1), DNNL_ARG_SCALE, dnnl::normalization_flags::use_scale);
  add(node.input(2), DNNL_ARG_SHIFT, dnnl::normalization_flags::use_shift);
  const auto epsilon = static_cast<float>(op.epsilon);
  return builder.finish(layer_norm(rows, epsilon, flags, builder.attributes()));
}

Layer choose_layer(const Node& node, const Situation& situation) {
  if (cpu::is_fast_convolution(node)) {
    if (node.inputs().size() > FusedConv::kEpilogueOperands + EpilogueTerms::kOperandCount) {
      throw Declined{"it has no such fusion"};
    }
    return convolution_layer(node, FusedConv::of(node), nullptr, situation);
  }
  if (node.as<MatMul>() != nullptr) return float_product_layer(node, node.input(1), {}, situation);
  if (const auto* op = node.as<FusedMatMul>(); op && !node.input(FusedMatMul::kRight + 1)) {
    const auto terms = EpilogueTerms::of(node, FusedMatMul::kEpilogueOperands, op->activation);
    return float_product_layer(node, node.input(FusedMatMul::kRight), terms, situation);
  }
  if (const auto* op = node.as<FusedIntegerProduct>()) return integer_layer(node, *op, situation);
  if (const auto* op = node.as<Pool>()) return pool_layer(node, *op, situation);
  if (const auto* op = node.as<Norm>()) return norm_layer(node, *op, situation);
  if (is_minor(node)) return make_minor_layer(node, situation);
  throw Declined{formatted("it has no primitive for the step {}", node.op().name())};
}

}  // namespace

Ints Situation::sizes(DimSpan shape) const {
  Ints result;
  for (const Dim& dim : shape) result.push_back(size(dim));
  return result;
}

Layer make_layer(const Node& node, const Situation& situation) {
  try {
    return choose_layer(node, situation);
  } catch (const dnnl::error&) {
    throw Declined{"it has no implementation for these types and sizes on this processor"};
  }
}

}  // namespace azl::onednn
