#include "kernels/cast.h"

#include "kernels/dispatch.h"

namespace azl::kernels {

void cast(DType from, const void* source, DType to, void* target, int64_t count,
          ConvertOptions options) {
  const CastFunction function = active<CastKernels>().find(from, to);
  const auto is_aligned = [](const void* data, DType dtype) {
    return reinterpret_cast<uintptr_t>(data) % (bit_width(dtype) / 8) == 0;
  };
  if (function != nullptr && is_aligned(source, from) && is_aligned(target, to)) {
    function(source, target, count);
  } else {
    convert(from, source, to, target, count, options);
  }
}

}  // namespace azl::kernels
