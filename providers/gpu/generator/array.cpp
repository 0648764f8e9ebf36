#include "gpu/generator/array.h"

#include <algorithm>

#include "ops/movement.h"
#include "ops/view.h"
#include "passes/make_views.h"

namespace azl::gpu {

Array Array::of(Value value, BufferName buffer) {
  const View* view = value.from<View>();
  Array array = {.buffer = buffer,
                 .dtype = value.dtype(),
                 .shape = value.shape(),
                 .strides = view != nullptr ? view->strides : row_major_strides(value.shape()),
                 .graph = &value.graph()};
  for (; value.from<View>() || value.from<Reshape>(); value = value.operand(0)) {
    if (const View* step = value.from<View>()) array.start = array.start + step->offset;
  }
  return array;
}

Array Array::axes(int begin, int end) const {
  Ints order;
  for (int axis = begin; axis < end; ++axis) order.push_back(axis);
  return axes(order);
}

Array Array::axes(IntSpan order) const {
  Array result = {buffer, dtype, {}, {}, start, graph};
  for (const int64_t axis : order) {
    result.shape.push_back(shape[axis]);
    result.strides.push_back(strides[axis]);
  }
  return result;
}

Array Array::followed_by(const Array& inner) const {
  Array result = *this;
  result.shape.insert(result.shape.end(), inner.shape.begin(), inner.shape.end());
  result.strides.insert(result.strides.end(), inner.strides.begin(), inner.strides.end());
  return result;
}

Array Array::split(int axis, const Dim& outer, const Dim& inner) const {
  Array result = *this;
  result.shape[axis] = inner;
  result.shape.insert(result.shape.begin() + axis, outer);
  result.strides.insert(result.strides.begin() + axis, strides[axis] * inner);
  return result;
}

Array Array::merged() const {
  Array result = axes(0, 0);
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis].is(1)) continue;
    if (result.rank() > 0 && graph->same(result.strides.back(), strides[axis] * shape[axis])) {
      result.shape.back() = result.shape.back() * shape[axis];
      result.strides.back() = strides[axis];
    } else {
      result.shape.push_back(shape[axis]);
      result.strides.push_back(strides[axis]);
    }
  }
  return result.rank() > 0 ? result : Array{buffer, dtype, {1}, {0}, start, graph};
}

Array Array::broadcast_to(const Shape& sizes) const {
  Array result = {buffer, dtype, sizes, Shape(sizes.size(), 0), start, graph};
  const size_t added = sizes.size() - shape.size();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool is_whole = !shape[axis].is(1) && graph->same(shape[axis], sizes[added + axis]);
    result.strides[added + axis] = strides[axis] * (is_whole ? 1 : is_less(1, shape[axis]));
  }
  return result;
}

Array Array::as_bits() const {
  Array result = *this;
  for (const DType bits : {DType::kUint8, DType::kUint16, DType::kUint32, DType::kUint64}) {
    if (bit_width(bits) == bit_width(dtype)) result.dtype = bits;
  }
  return result;
}

bool Array::packs(int width) const {
  if (rank() == 0 || !strides.back().is(1) || !is_multiple(shape.back(), width)) return false;
  for (int axis = 0; axis + 1 < rank(); ++axis) {
    if (!shape[axis].is(1) && !is_multiple(strides[axis], width)) return false;
  }
  return is_multiple(start, width);
}

bool is_multiple(const Dim& size, int64_t factor) {
  return floor_mod(size, factor).is(0);
}

int pack_width(std::span<const Array> arrays) {
  int width = 8;
  for (const Array& array : arrays) {
    if (array.rank() == 0) return 1;
    if (bit_width(array.dtype) > 16) width = std::min(width, 4);
    while (!is_multiple(array.shape.back(), width)) width /= 2;
  }
  return width;
}

}  // namespace azl::gpu
