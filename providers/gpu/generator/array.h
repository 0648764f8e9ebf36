// An operand as the generator sees it: which buffer, and symbolic sizes and strides.
#pragma once

#include "ir/graph.h"

namespace azl::gpu {

struct BufferName {
  enum class Kind : uint8_t { kInput, kOutput, kWorkspace, kFault };

  Kind kind;
  size_t position = 0;

  bool operator==(const BufferName&) const = default;
};

struct Array {
  BufferName buffer;
  DType dtype;
  Shape shape;
  Shape strides;
  Dim start;  // How many elements its first lies beyond a 16-byte boundary.
  const Graph* graph;

  static Array of(Value value, BufferName buffer);

  int rank() const { return static_cast<int>(shape.size()); }
  Dim count() const { return product(shape); }

  // Some of its axes. The others are left for the caller to add to an offset.
  Array axes(int begin, int end) const;
  Array axes(IntSpan order) const;
  Array followed_by(const Array& inner) const;

  // With one axis cut into [outer, inner].
  Array split(int axis, const Dim& outer, const Dim& inner) const;

  // With as few axes as its strides allow, and one at least.
  Array merged() const;

  Array broadcast_to(const Shape& sizes) const;

  // As unsigned integers, for kernels that only move elements.
  Array as_bits() const;

  // Whether `width` elements, from a multiple of it along the last axis, are one aligned access.
  bool packs(int width) const;
};

bool is_multiple(const Dim& size, int64_t factor);

// How many neighbours along the last axis a thread should take: up to 16 bytes' worth, and a
// divisor of the last size of each array.
int pack_width(std::span<const Array> arrays);

}  // namespace azl::gpu
