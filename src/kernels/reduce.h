// Reductions, arg-reductions and cumulative operations along axes of dense arrays. NaN propagates,
// and integers wrap.
#pragma once

#include <cstdint>

#include "base/integers.h"
#include "base/threads.h"
#include "kernels/reduction.h"
#include "tensor/dtype.h"

namespace azl::kernels {

// An array seen as [outer, size, inner], to be worked on along its middle axis.
struct AxisSplit {
  int64_t outer = 1;
  int64_t size = 1;
  int64_t inner = 1;
};

AxisSplit split_at(IntSpan dims, int64_t axis);

// As `with_compute_type`, but with int64 in place of int32, so that the sum for a mean fits.
template <class Body>
void with_accumulator_type(DType dtype, const Body& body) {
  const DType type = compute_type(dtype);
  if (type == DType::kFloat32) return body(float{});
  if (type == DType::kFloat64) return body(double{});
  return type == DType::kUint64 ? body(uint64_t{}) : body(int64_t{});
}

// Reduces over `axes`, which are ascending, for any numeric or boolean type of whole bytes. Over no
// elements the result is the identity; the mean is then NaN, or 0 for integers.
void reduce(Reduction reduction, DType dtype, const void* source, IntSpan dims, IntSpan axes,
            void* target, const Threads& threads);

// The index of the extreme element. `dtype` is a compute type, and `split.size` is positive.
void arg_reduce(ArgSearch search, DType dtype, const void* source, AxisSplit split, int64_t* target,
                const Threads& threads);

// `dtype` is a compute type. Floats accumulate in float64.
void accumulate(Accumulation how, DType dtype, const void* source, AxisSplit split, void* target,
                const Threads& threads);

// The columns in one piece of work, whose running state then stays in the first-level cache.
constexpr int64_t kMostStripColumns = 256;

// `blocks` blocks, one straight after another, of `size` > 0 rows that are `stride` apart. Of each
// row the first `columns` elements count.
struct Blocks {
  int64_t blocks;
  int64_t size;
  int64_t columns;
  int64_t stride;
};

// The float32 inner loops.
struct ReduceKernels {
  // `target` is [blocks, columns].
  void (*reduce)(Reduction reduction, const float* source, const Blocks& shape, float* target);

  // These two take one block, and the first needs `size` to fit in int32.
  void (*search)(ArgSearch search, const float* source, const Blocks& shape, int64_t* target);

  // `stride`, which `target` shares, may be negative.
  void (*running_sum)(bool exclusive, const float* source, const Blocks& shape, float* target);
};

}  // namespace azl::kernels
