// A reduction is a cascade of passes. Each reduces chunks of a fixed length along one run of axes,
// and the next takes on the partial results. That bounds the rounding error of a sum, gives threads
// work even where there is one output, and fixes the order of operations whatever their number.
#include "kernels/reduce.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <type_traits>

#include "kernels/cast.h"
#include "kernels/dispatch.h"
#include "kernels/elementwise.h"

namespace azl::kernels {
namespace {

constexpr int64_t kRowChunk = 4096;    // Where the reduced axis is innermost.
constexpr int64_t kColumnChunk = 128;  // Where it is not.
constexpr int64_t kTaskElements = 32 * 1024;

template <Reduction kReduction, class T>
T combine(T a, T b) {
  if (kReduction == Reduction::kMinimum) return b != b ? b : std::min(a, b);
  if (kReduction == Reduction::kMaximum) return b != b ? b : std::max(a, b);
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  const auto left = static_cast<Wrapping>(a);
  const auto right = static_cast<Wrapping>(b);
  return static_cast<T>(kReduction == Reduction::kProduct ? left * right : left + right);
}

// Groups of four shorten the chain of dependent operations.
template <Reduction kReduction, class T>
T reduce_line(const T* values, int64_t size) {
  T total = values[0];
  int64_t i = 1;
  for (; i + 4 <= size; i += 4) {
    const T first_pair = combine<kReduction>(values[i], values[i + 1]);
    const T second_pair = combine<kReduction>(values[i + 2], values[i + 3]);
    total = combine<kReduction>(total, combine<kReduction>(first_pair, second_pair));
  }
  for (; i < size; ++i) total = combine<kReduction>(total, values[i]);
  return total;
}

template <Reduction kReduction, class T>
void reduce_plainly(const T* source, const Blocks& shape, T* target) {
  const auto [blocks, size, columns, stride] = shape;
  for (int64_t block = 0; block < blocks; ++block, target += columns) {
    const T* first = source + block * size * stride;
    if (stride == 1) {
      *target = reduce_line<kReduction>(first, size);
      continue;
    }
    std::copy_n(first, columns, target);
    for (int64_t row = 1; row < size; ++row) {
      const T* values = first + row * stride;
      for (int64_t i = 0; i < columns; ++i) target[i] = combine<kReduction>(target[i], values[i]);
    }
  }
}

template <class T>
void reduce_blocks(Reduction reduction, const T* source, const Blocks& shape, T* target) {
  using enum Reduction;
  if constexpr (std::is_same_v<T, float>) {
    active<ReduceKernels>().reduce(reduction, source, shape, target);
  } else {
    if (reduction == kMinimum) return reduce_plainly<kMinimum>(source, shape, target);
    if (reduction == kMaximum) return reduce_plainly<kMaximum>(source, shape, target);
    if (reduction == kProduct) return reduce_plainly<kProduct>(source, shape, target);
    reduce_plainly<kSum>(source, shape, target);
  }
}

// One pass, from elements of `dtype` to partial results of type T.
template <class T>
class Pass {
 public:
  Pass(Reduction reduction, DType dtype, const void* source, AxisSplit split)
      : reduction_(reduction),
        dtype_(dtype),
        source_(static_cast<const std::byte*>(source)),
        split_(split),
        chunk_(std::min(split.size, split.inner == 1 ? kRowChunk : kColumnChunk)),
        chunks_(ceil_div(split.size, chunk_)) {}

  int64_t chunks() const { return chunks_; }

  // `target` is [outer, chunks, inner].
  void run(T* target, const Threads& threads) const {
    const int64_t strips = ceil_div(split_.inner, kMostStripColumns);
    const int64_t piece = chunk_ * std::min(split_.inner, kMostStripColumns);
    // Small pieces that lie one after another are taken several at a time.
    const int64_t batch = chunks_ == 1 && strips == 1 ? ceil_div(kRowChunk, piece) : 1;
    const auto work = [&](int64_t begin, int64_t end) {
      const Scratch staging(dtype_ == kDTypeOf<T> ? 0 : batch * piece * sizeof(T));
      for (int64_t index = begin; index < end; index += batch) {
        reduce_pieces(index / strips, std::min(batch, end - index),
                      index % strips * kMostStripColumns, staging.as<T>(), target);
      }
    };
    threads.for_ranges(split_.outer * chunks_ * strips, ceil_div(kTaskElements, piece), work);
  }

 private:
  const T* fetch(int64_t offset, int64_t count, T* staging) const {
    if (dtype_ == kDTypeOf<T>) return reinterpret_cast<const T*>(source_) + offset;
    cast(dtype_, source_ + byte_size(dtype_, offset), kDTypeOf<T>, staging, count);
    return staging;
  }

  void reduce_pieces(int64_t chunk, int64_t count, int64_t column, T* staging, T* target) const {
    const auto [outer, size, inner] = split_;
    const int64_t row = chunk % chunks_ * chunk_;
    const int64_t offset = (chunk / chunks_ * size + row) * inner + column;
    Blocks shape{count, std::min(chunk_, size - row), std::min(kMostStripColumns, inner - column),
                 inner};
    const T* values = staging;
    if (dtype_ == kDTypeOf<T> || shape.columns == inner) {
      values = fetch(offset, count * shape.size * inner, staging);
    } else {
      shape.stride = shape.columns;
      for (int64_t i = 0; i < shape.size; ++i) {
        fetch(offset + i * inner, shape.columns, staging + i * shape.columns);
      }
    }
    reduce_blocks(reduction_, values, shape, target + chunk * inner + column);
  }

  Reduction reduction_;
  DType dtype_;
  const std::byte* source_;
  AxisSplit split_;
  int64_t chunk_;
  int64_t chunks_;
};

// Sizes of runs of axes, outermost first. Those at even positions are kept, and the others reduced.
struct Runs {
  std::array<int64_t, kMostAxes + 1> sizes = {1};
  int count = 1;

  Runs(IntSpan dims, IntSpan axes) {
    for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
      if (dims[axis] == 1) continue;
      const bool is_reduced = std::binary_search(axes.begin(), axes.end(), axis);
      if (is_reduced != (count % 2 == 0)) sizes[count++] = 1;
      sizes[count - 1] *= dims[axis];
    }
  }

  // The reduced run to take next: the longest, which leaves the least for later.
  int longest_reduced() const {
    int longest = 1;
    for (int run = 3; run < count; run += 2) longest = sizes[run] > sizes[longest] ? run : longest;
    return longest;
  }

  int64_t product_from(int first) const {
    int64_t result = 1;
    for (int run = first; run < count; run += 2) result *= sizes[run];
    return result;
  }
};

template <class T>
void cascade(Reduction reduction, DType dtype, const void* source, Runs runs, T* target,
             const Threads& threads) {
  const int run = runs.longest_reduced();
  const AxisSplit split = split_at(IntSpan(runs.sizes.data(), runs.count), run);
  const Pass<T> pass(reduction, dtype, source, split);
  runs.sizes[run] = pass.chunks();
  if (runs.product_from(1) == 1) return pass.run(target, threads);
  const Scratch partials(split.outer * pass.chunks() * split.inner * sizeof(T));
  pass.run(partials.as<T>(), threads);
  cascade(reduction, kDTypeOf<T>, partials.as<T>(), runs, target, threads);
}

template <class T>
void divide(T* values, int64_t count, int64_t divisor) {
  static const ArrayFunction function =
      find_array_kernel(ScalarFunction::kDivide, kDTypeOf<T>).function;
  std::array<T, kUniformCopies> uniform;
  uniform.fill(static_cast<T>(divisor));
  function(
      {.operands = {{{values, ArrayOperand::kVarying}, {uniform.data(), ArrayOperand::kUniform}}},
       .result = values,
       .count = count});
}

template <class T>
void reduce_as(Reduction reduction, DType dtype, const void* source, const Runs& runs, void* target,
               const Threads& threads) {
  const int64_t count = runs.product_from(0);
  const bool is_direct = dtype == kDTypeOf<T>;
  const Scratch staging(is_direct ? 0 : count * sizeof(T));
  T* results = is_direct ? static_cast<T*>(target) : staging.as<T>();
  cascade(reduction, dtype, source, runs, results, threads);
  if (reduction == Reduction::kMean) divide(results, count, runs.product_from(1));
  if (!is_direct) cast(kDTypeOf<T>, results, dtype, target, count);
}

void write_identity(Reduction reduction, DType dtype, void* target) {
  const int64_t highest = is_signed_integer(dtype)
                              ? std::numeric_limits<int64_t>::max() >> (64 - bit_width(dtype))
                              : -1;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  // In the order of Reduction.
  const std::array<int64_t, 5> integers = {0, 0, 1, highest, ~highest};
  const std::array<double, 5> floats = {0, std::numeric_limits<double>::quiet_NaN(), 1, kInfinity,
                                        -kInfinity};
  const auto index = static_cast<size_t>(reduction);
  if (is_float(dtype)) return convert(DType::kFloat64, &floats[index], dtype, target, 1);
  convert(DType::kInt64, &integers[index], dtype, target, 1);
}

}  // namespace

AxisSplit split_at(IntSpan dims, int64_t axis) {
  return {product(dims.first(axis)), dims[axis], product(dims.subspan(axis + 1))};
}

void reduce(Reduction reduction, DType dtype, const void* source, IntSpan dims, IntSpan axes,
            void* target, const Threads& threads) {
  const Runs runs(dims, axes);
  const int64_t count = runs.product_from(0);
  if (count == 0) return;
  if (runs.count == 1) {
    std::memcpy(target, source, byte_size(dtype, count));
  } else if (runs.product_from(1) == 0) {
    const int64_t width = byte_size(dtype);
    auto* bytes = static_cast<std::byte*>(target);
    write_identity(reduction, dtype, bytes);
    for (int64_t i = 1; i < count; ++i) std::memcpy(bytes + i * width, bytes, width);
  } else {
    with_accumulator_type(
        dtype, [&]<class T>(T) { reduce_as<T>(reduction, dtype, source, runs, target, threads); });
  }
}

}  // namespace azl::kernels
