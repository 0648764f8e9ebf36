#include "ops/pool.h"

#include <array>

namespace azl {
namespace {

Shape pooled_shape(Graph& graph, Value x, const Window& window, bool takes_bytes) {
  const bool is_byte = x.dtype() == DType::kUint8 || x.dtype() == DType::kInt8;
  if (!(is_byte ? takes_bytes : is_float(x.dtype()) && !is_sub_byte(x.dtype()))) {
    fail("cannot pool elements of type {}", x.dtype());
  }
  if (window.rank() == 0 || x.rank() != window.rank() + 2) {
    fail("a window of {} axes does not suit {}", window.rank(), x);
  }
  Shape shape = window.output_sizes(graph, spatial_sizes_channels_last(x));
  shape.insert(shape.begin(), x.dim(0));
  shape.push_back(x.dim(-1));
  return shape;
}

}  // namespace

Types Pool::infer(Graph& graph, ValueSpan inputs) const {
  return {{inputs[0].dtype(), pooled_shape(graph, inputs[0], window, kind == Kind::kMaximum)}};
}

std::string Pool::describe() const {
  constexpr std::array kNames = {"maximum", "sum", "mean", "mean with padding"};
  return formatted("{} {}", kNames[static_cast<size_t>(kind)], window);
}

Types PoolIndices::infer(Graph& graph, ValueSpan inputs) const {
  return {{DType::kInt64, pooled_shape(graph, inputs[0], window, /*takes_bytes=*/true)}};
}

Types Fold::infer(Graph& /*graph*/, ValueSpan inputs) const {
  const Value x = inputs[0];
  AZL_ASSERT(window.rank() > 0 && x.rank() == 2 * window.rank() + 1);
  compute_type(x.dtype());
  Shape shape = sizes;
  shape.insert(shape.begin(), x.dim(0));
  return {{x.dtype(), shape}};
}

Shape Fold::parameters() const {
  Shape dims = window.parameters();
  dims.insert(dims.end(), sizes.begin(), sizes.end());
  return dims;
}

}  // namespace azl
