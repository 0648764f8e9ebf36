// Moves blocks of elements between memory and vectors. No access goes outside the span of the
// block's elements.
#pragma once

#include <bit>

#include "jit/codegen/writer.h"

namespace azl::jit {

// Some rows, one after another in the lanes of a vector. The lanes left over hold zeros.
struct Block {
  int rows = 1;
  int width = 1;
  std::optional<Term> active;  // Of a single row: how many of its elements exist.

  int count() const { return rows * width; }
  int lanes() const { return static_cast<int>(std::bit_ceil(static_cast<unsigned>(count()))); }
};

// Where a block lies. The strides count elements.
struct Access {
  Element element;
  Term address;
  Dim row_stride;
  Dim column_stride;

  Access moved(const Term& rows, const Term& columns) const;
};

Term load_block(const Access& access, const Block& block);
void store_block(const Term& vector, const Access& access, const Block& block);

// True in the lanes of a row whose elements exist.
Term active_lanes(const Block& block);

// Whether one load and one shuffle fetch a block with these strides.
bool is_compact(const Dim& row_stride, const Dim& column_stride, const Block& block);

}  // namespace azl::jit
