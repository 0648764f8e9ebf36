// Conversion between element types at vector speed. tensor/convert.h defines the results.
#pragma once

#include <cstdint>

#include "tensor/convert.h"

namespace azl::kernels {

using CastFunction = void (*)(const void* source, void* target, int64_t count);

struct CastKernels {
  // Null for a pair that `convert` serves as well.
  CastFunction (*find)(DType from, DType to);
};

// As `convert`.
void cast(DType from, const void* source, DType to, void* target, int64_t count,
          ConvertOptions options = {});

}  // namespace azl::kernels
