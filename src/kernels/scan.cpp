// Arg-reductions and accumulations, which walk along an axis in order. Each piece of work is a
// strip of columns whose running state stays in the first-level cache.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <type_traits>

#include "kernels/dispatch.h"
#include "kernels/gemm_kernels.h"
#include "kernels/reduce.h"

namespace azl::kernels {
namespace {

constexpr int64_t kStrip = kMostStripColumns;
constexpr int64_t kShortRow = 16;  // Up to here a vector along the row does not pay.
constexpr int64_t kTaskElements = 16 * 1024;

struct Strip {
  int64_t outer;
  int64_t first_column;
  int64_t columns;
};

template <class Body>
void for_each_strip(AxisSplit split, const Threads& threads, const Body& body) {
  if (split.size == 0 || split.inner == 0) return;
  const int64_t strips = ceil_div(split.inner, kStrip);
  const int64_t grain = ceil_div(kTaskElements, split.size * std::min(split.inner, kStrip));
  threads.for_ranges(split.outer * strips, grain, [&](int64_t begin, int64_t end) {
    Strip strip{begin / strips, begin % strips * kStrip, 0};
    for (int64_t index = begin; index < end; ++index) {
      strip.columns = std::min(kStrip, split.inner - strip.first_column);
      body(strip);
      strip.first_column += kStrip;
      if (strip.first_column >= split.inner) strip = {strip.outer + 1, 0, 0};
    }
  });
}

// Finds the extreme value and then its place, neither with a branch on the data.
template <class T>
int64_t search_line(ArgSearch search, const T* source, int64_t size, int64_t stride) {
  T extreme = source[0];
  bool has_nan = false;
  for (int64_t i = 0; i < size; ++i) {
    const T value = source[i * stride];
    extreme = search.largest ? std::max(extreme, value) : std::min(extreme, value);
    has_nan |= value != value;
  }
  int64_t found = 0;
  for (int64_t step = 0; step < size; ++step) {
    const int64_t index = search.last ? step : size - 1 - step;
    const T value = source[index * stride];
    const bool is_it = has_nan ? value != value : value == extreme;
    found += (index - found) & -static_cast<int64_t>(is_it);
  }
  return found;
}

template <class T>
void search_strip(ArgSearch search, const T* source, AxisSplit split, int64_t columns,
                  int64_t* target) {
  if constexpr (std::is_same_v<T, float>) {
    if (split.size * columns > kShortRow && split.size <= INT32_MAX) {
      const Blocks shape{1, split.size, columns, split.inner};
      return active<ReduceKernels>().search(search, source, shape, target);
    }
  }
  for (int64_t i = 0; i < columns; ++i) {
    target[i] = search_line(search, source + i, split.size, split.inner);
  }
}

// Short rows are turned into columns, so that a vector searches many of them at once.
void search_short_rows(ArgSearch search, const float* source, AxisSplit split, int64_t* target,
                       const Threads& threads) {
  const int64_t size = split.size;
  threads.for_ranges(split.outer, ceil_div(kTaskElements, size), [&](int64_t begin, int64_t end) {
    std::array<float, kShortRow * kStrip> columns;
    for (int64_t first = begin; first < end; first += kStrip) {
      const int64_t count = std::min(kStrip, end - first);
      active<MatrixCopyKernels>().copy(
          {sizeof(float), size, count, source + first * size, 1, size, columns.data(), kStrip});
      active<ReduceKernels>().search(search, columns.data(), {1, size, count, kStrip},
                                     target + first);
    }
  });
}

double log_add_exp(double a, double b) {
  if (a == b) return a + std::log(2.0);  // Also for equal infinities, which have no difference.
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

template <class T, class Total, class Combine>
void accumulate_all(Accumulation how, Total identity, Combine combine, const T* source,
                    AxisSplit split, T* target, const Threads& threads) {
  const auto advance = [=](Total& total, int64_t at) {
    const Total next = combine(total, static_cast<Total>(source[at]));
    target[at] = static_cast<T>(how.exclusive ? total : next);
    total = next;
  };
  const int64_t stride = how.reverse ? -split.inner : split.inner;
  const int64_t start = how.reverse ? split.size - 1 : 0;
  if (split.inner == 1 && split.size > 0) {
    const int64_t grain = ceil_div(kTaskElements, split.size);
    return threads.for_ranges(split.outer, grain, [=](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        Total total = identity;
        int64_t at = row * split.size + start;
        for (int64_t step = 0; step < split.size; ++step, at += stride) advance(total, at);
      }
    });
  }
  for_each_strip(split, threads, [=](const Strip& strip) {
    int64_t at = (strip.outer * split.size + start) * split.inner + strip.first_column;
    if constexpr (std::is_same_v<T, float>) {
      if (how.kind == Accumulation::Kind::kSum) {
        const Blocks shape{1, split.size, strip.columns, stride};
        return active<ReduceKernels>().running_sum(how.exclusive, source + at, shape, target + at);
      }
    }
    std::array<Total, kStrip> totals;
    std::fill_n(totals.begin(), strip.columns, identity);
    for (int64_t step = 0; step < split.size; ++step, at += stride) {
      for (int64_t i = 0; i < strip.columns; ++i) advance(totals[i], at + i);
    }
  });
}

}  // namespace

void arg_reduce(ArgSearch search, DType dtype, const void* source, AxisSplit split, int64_t* target,
                const Threads& threads) {
  if (dtype == DType::kFloat32 && split.inner == 1 && split.size <= kShortRow) {
    return search_short_rows(search, static_cast<const float*>(source), split, target, threads);
  }
  with_compute_type(dtype, [&]<class T>(T) {
    for_each_strip(split, threads, [&](Strip strip) {
      const int64_t offset = strip.outer * split.size * split.inner + strip.first_column;
      search_strip(search, static_cast<const T*>(source) + offset, split, strip.columns,
                   target + strip.outer * split.inner + strip.first_column);
    });
  });
}

void accumulate(Accumulation how, DType dtype, const void* source, AxisSplit split, void* target,
                const Threads& threads) {
  with_compute_type(dtype, [&]<class T>(T) {
    using Total = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
    const auto run = [&](Total identity, auto combine) {
      accumulate_all(how, identity, combine, static_cast<const T*>(source), split,
                     static_cast<T*>(target), threads);
    };
    if (how.kind == Accumulation::Kind::kSum) {
      run(0, [](Total a, Total b) { return a + b; });
    } else if (how.kind == Accumulation::Kind::kProduct) {
      run(1, [](Total a, Total b) { return a * b; });
    } else if constexpr (std::is_floating_point_v<T>) {
      run(-std::numeric_limits<double>::infinity(), log_add_exp);
    }
  });
}

}  // namespace azl::kernels
