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

namespace azl::kernels {
namespace {

constexpr int64_t kRowChunk = 4096;    // Where the reduced axis is innermost.
constexpr int64_t kColumnChunk = 128;  // Where it is not.
constexpr int64_t kStrip = 256;        // Columns in one piece of work.
constexpr int64_t kTaskElements = 32 * 1024;

template <class T>
T combine(Reduction reduction, T a, T b) {
  if (reduction == Reduction::kMinimum) return b < a || b != b ? b : a;
  if (reduction == Reduction::kMaximum) return b > a || b != b ? b : a;
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  const auto left = static_cast<Wrapping>(a);
  const auto right = static_cast<Wrapping>(b);
  return static_cast<T>(reduction == Reduction::kProduct ? left * right : left + right);
}

const ReduceKernels::Loops& float_loops(Reduction reduction) {
  const auto& kernels = active<ReduceKernels>();
  if (reduction == Reduction::kMinimum) return kernels.min;
  if (reduction == Reduction::kMaximum) return kernels.max;
  return reduction == Reduction::kProduct ? kernels.product : kernels.sum;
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
    const int64_t strips = ceil_div(split_.inner, kStrip);
    const int64_t piece = chunk_ * std::min(split_.inner, kStrip);
    const int64_t batch = split_.inner == 1 && chunks_ == 1 ? kRowChunk / chunk_ : 1;
    const auto work = [&](int64_t begin, int64_t end) {
      const Scratch staging(dtype_ == kDTypeOf<T> ? 0 : batch * piece * sizeof(T));
      for (int64_t index = begin; index < end; index += batch) {
        if (split_.inner == 1) {
          reduce_rows(index, std::min(batch, end - index), staging.as<T>(), target);
        } else {
          reduce_strip(index / strips, index % strips * kStrip, staging.as<T>(), target);
        }
      }
    };
    threads.for_ranges(split_.outer * chunks_ * strips, ceil_div(kTaskElements, piece), work);
  }

 private:
  // The position of a chunk along the merged outer and reduced axes, and its length.
  std::array<int64_t, 2> locate(int64_t chunk) const {
    const int64_t start = chunk % chunks_ * chunk_;
    return {chunk / chunks_ * split_.size + start, std::min(chunk_, split_.size - start)};
  }

  const T* fetch(int64_t offset, int64_t count, T* staging) const {
    if (dtype_ == kDTypeOf<T>) return reinterpret_cast<const T*>(source_) + offset;
    cast(dtype_, source_ + byte_size(dtype_, offset), kDTypeOf<T>, staging, count);
    return staging;
  }

  void reduce_rows(int64_t chunk, int64_t rows, T* staging, T* target) const {
    const auto [start, size] = locate(chunk);
    const T* values = fetch(start, rows * size, staging);
    if constexpr (std::is_same_v<T, float>) {
      float_loops(reduction_).along_rows(values, rows, size, target + chunk);
    } else {
      for (int64_t row = 0; row < rows; ++row, values += size) {
        T total = values[0];
        for (int64_t i = 1; i < size; ++i) total = combine(reduction_, total, values[i]);
        target[chunk + row] = total;
      }
    }
  }

  void reduce_strip(int64_t chunk, int64_t first_column, T* staging, T* target) const {
    const auto [start, size] = locate(chunk);
    const int64_t columns = std::min(kStrip, split_.inner - first_column);
    const int64_t offset = start * split_.inner + first_column;
    const T* values = staging;
    int64_t stride = columns;
    if (dtype_ == kDTypeOf<T> || columns == split_.inner) {
      values = fetch(offset, size * columns, staging);
      stride = split_.inner;
    } else {
      for (int64_t row = 0; row < size; ++row) {
        fetch(offset + row * split_.inner, columns, staging + row * columns);
      }
    }
    down_columns(values, size, columns, stride, target + chunk * split_.inner + first_column);
  }

  void down_columns(const T* values, int64_t size, int64_t columns, int64_t stride,
                    T* target) const {
    if constexpr (std::is_same_v<T, float>) {
      float_loops(reduction_).down_columns(values, size, columns, stride, target);
    } else {
      std::copy_n(values, columns, target);
      for (int64_t row = 1; row < size; ++row) {
        for (int64_t i = 0; i < columns; ++i) {
          target[i] = combine(reduction_, target[i], values[row * stride + i]);
        }
      }
    }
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
void reduce_as(Reduction reduction, DType dtype, const void* source, const Runs& runs, void* target,
               const Threads& threads) {
  const int64_t count = runs.product_from(0);
  const bool is_direct = dtype == kDTypeOf<T>;
  const Scratch staging(is_direct ? 0 : count * sizeof(T));
  T* results = is_direct ? static_cast<T*>(target) : staging.as<T>();
  cascade(reduction, dtype, source, runs, results, threads);
  if (reduction == Reduction::kMean) {
    const auto size = static_cast<T>(runs.product_from(1));
    for (int64_t i = 0; i < count; ++i) results[i] /= size;
  }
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
