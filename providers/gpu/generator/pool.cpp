// A thread walks one window for a pack of channels.
#include "ops/pool.h"

#include "gpu/generator/generator.h"
#include "gpu/generator/windows.h"

namespace azl::gpu {
namespace {

// How many taps of each window lie before the end of the padding.
Text padded_tap_count(Writer& w, const Window& window, const Texts& at) {
  Texts factors;
  for (int i = 0; i < window.rank(); ++i) {
    const WindowAxis& axis = window.axes[i];
    const Dim end = w.input(0).shape[i + 1] + axis.before + axis.after + (axis.dilation - 1);
    const Text fitting = w.let(formatted("({} - {} * {}) / {}", w.size(end), at[i + 1],
                                         w.literal(axis.stride), w.literal(axis.dilation)));
    factors.push_back(formatted("(real)LESSER({}, {})", fitting, w.literal(axis.size)));
  }
  return joined(factors, " * ");
}

TapLoops open_window(Writer& w, const Window& window, const Texts& at) {
  const Array x = w.input(0);
  return open_tap_loops(w, window, std::span(at).subspan(1), DimSpan(x.shape).subspan(1), false);
}

void write_pool(Writer& w) {
  const auto& [kind, window] = w.op<Pool>();
  const Array x = w.input(0);
  const Array y = w.output();
  const bool is_maximum = kind == Pool::Kind::kMaximum;
  const int width = pack_width({&y, 1});
  w.begin_each(y.count(), width);
  const Texts at = w.coordinates("index", y.shape);
  w.write(R"(
    typedef $T real;
    real totals[$width];
    EACH(e, $width) totals[e] = $start;
    index_t taps = 0;)",
          {{"T", arithmetic_type(x.dtype)},
           {"width", std::to_string(width)},
           {"start", is_maximum ? lowest_value(x.dtype) : "0"}});
  const TapLoops loops = open_window(w, window, at);
  w.load("x", x, w.offset_at(between(at.front(), loops.positions, at.back()), x), width);
  const ScalarFunction function = is_maximum ? ScalarFunction::kMaximum : ScalarFunction::kAdd;
  w.write(formatted("EACH(e, {}) totals[e] = {};\n++taps;", width,
                    applied(function, x.dtype, "totals[e]", "x[e]")));
  w.close_to(0);
  if (kind == Pool::Kind::kMean || kind == Pool::Kind::kMeanWithPadding) {
    const Text divisor = kind == Pool::Kind::kMean ? "(real)taps" : padded_tap_count(w, window, at);
    w.write(formatted("EACH(e, {}) totals[e] /= taps > 0 ? {} : 1;", width, divisor));
  }
  w.store("totals", y, "index", width);
}

void write_pool_indices(Writer& w) {
  const auto& [window, column_major] = w.op<PoolIndices>();
  const Array x = w.input(0);
  const Array y = w.output();
  Array image = x.axes(1, x.rank() - 1);
  for (int axis = 0; axis < image.rank(); ++axis) {
    image.strides[axis] =
        (column_major ? image.axes(0, axis) : image.axes(axis + 1, image.rank())).count();
  }
  w.begin_each(y.count());
  const Texts at = w.coordinates("index", y.shape);
  w.write("$T best = 0;\nindex_t best_at = -1;", {{"T", arithmetic_type(x.dtype)}});
  const TapLoops loops = open_window(w, window, at);
  w.write(R"(
    const $T x = $x;
    if (best_at < 0 || (!(x <= best) && best == best)) {
      best = x;
      best_at = $position;
    })",
          {{"T", arithmetic_type(x.dtype)},
           {"x", w.read(x, w.offset_at(between(at.front(), loops.positions, at.back()), x))},
           {"position", w.offset_at(loops.positions, image)}});
  w.close_to(0);
  w.assign(y, "index", "best_at");
}

// Each position collects from the windows that cover it, so nothing is written twice.
void write_fold(Writer& w) {
  const Window& window = w.op<Fold>().window;
  const Array x = w.input(0);
  const Array y = w.output();
  w.begin_each(y.count());
  const Texts at = w.coordinates("index", y.shape);
  w.write("$T total = 0;", {{"T", arithmetic_type(x.dtype)}});
  auto [source, windows] = open_tap_loops(w, window, std::span(at).subspan(1),
                                          DimSpan(x.shape).last(window.rank()), true);
  source.insert(source.begin(), at.front());
  source.insert(source.end(), windows.begin(), windows.end());
  const Text element = w.let(w.read(x, w.offset_at(source, x)), arithmetic_type(x.dtype));
  w.write(formatted("total = {};", applied(ScalarFunction::kAdd, x.dtype, "total", element)));
  w.close_to(0);
  w.assign(y, "index", "total");
}

}  // namespace

void add_pool_kernels(GeneratorTable& table) {
  table.push_back({kOpId<Pool>, write_pool});
  table.push_back({kOpId<PoolIndices>, write_pool_indices});
  table.push_back({kOpId<Fold>, write_fold});
}

}  // namespace azl::gpu
