// Regions as statements, on their own or as the epilogue of a product.
#pragma once

#include "gpu/generator/writer.h"
#include "ops/region.h"

namespace azl::gpu {

// Reads the arrays value0, value1, ... of `width` elements, one for each of `input_types`, and
// declares result0, result1, ...
void write_region(Writer& w, const Region& region, std::vector<DType> input_types, int width);

// Takes the array `sums` of neighbouring elements of a product, from `column` on in its row
// numbered `row`. Applies the epilogue if the node is Fused, and stores the results.
void write_epilogue(Writer& w, const Text& sums, const Text& row, const Text& column, int width);

}  // namespace azl::gpu
