// A team of threads makes each result. The order of a sum depends only on the sizes, so a result is
// the same from run to run.
#include <algorithm>

#include "gpu/generator/generator.h"
#include "gpu/generator/teams.h"
#include "ops/indexing.h"
#include "ops/reduce.h"

namespace azl::gpu {
namespace {

constexpr int kShare = 8;

// An array's axes, sorted into those that are worked along and the rest.
struct Lines {
  Lines(const Array& array, const Ints& axes) : along(array.axes(axes).merged()), across(array) {
    Ints others;
    for (int axis = 0; axis < array.rank(); ++axis) {
      if (std::ranges::find(axes, axis) == axes.end()) others.push_back(axis);
    }
    across = array.axes(others).merged();
  }

  bool is_contiguous() const { return along.strides.back().is(1) || !across.strides.back().is(1); }

  Text offset(Writer& w, const Text& line, const Text& position) const {
    return formatted("{} + {}", w.offset(line, across), w.offset(position, along));
  }

  Array along;
  Array across;
};

struct Folding {
  ScalarFunction function;
  Text identity;
};

Folding folding_of(Reduction reduction, DType dtype) {
  if (reduction == Reduction::kMinimum) return {ScalarFunction::kMinimum, highest_value(dtype)};
  if (reduction == Reduction::kMaximum) return {ScalarFunction::kMaximum, lowest_value(dtype)};
  if (reduction == Reduction::kProduct) return {ScalarFunction::kMultiply, "1"};
  return {ScalarFunction::kAdd, "0"};
}

// Folds `element` into `total` for each `position` of a loop.
void write_fold(Writer& w, const Folding& folding, const Text& loop, const Text& element) {
  const DType dtype = w.output().dtype;
  w.write(R"(
    $T total = $identity;
    for ($loop) {
      const $T element = $element;
      total = $folded;
    })",
          {{"T", arithmetic_type(dtype)},
           {"identity", folding.identity},
           {"loop", loop},
           {"element", element},
           {"folded", applied(folding.function, dtype, "total", "element")}});
}

void write_total(Writer& w, const Text& offset, const Dim& length) {
  const Array y = w.output();
  if (w.op<Reduce>().reduction != Reduction::kMean) return w.assign(y, offset, "total");
  const Text count = formatted("(({}){})", arithmetic_type(y.dtype), w.argument(length));
  w.assign(y, offset, applied(ScalarFunction::kDivide, y.dtype, "total", count));
}

// Where a few long lines would leave the device idle, each is cut into pieces, whose totals a
// second kernel folds.
void write_reduce(Writer& w) {
  constexpr int64_t kEnoughThreads = 1 << 16;
  constexpr int64_t kMostPieces = 256;
  const Array x = w.input(0);
  const Lines lines(x, w.op<Reduce>().axes);
  const Folding folding = folding_of(w.op<Reduce>().reduction, x.dtype);
  const Dim length = lines.along.count();
  const Dim results = lines.across.count();
  Teams teams(w, length, lines.is_contiguous(), kShare);
  const int64_t lanes = teams.lanes();
  const Dim pieces = clamp(
      min(floor_div(length, Dim(lanes * 32)), floor_div(kEnoughThreads / lanes, max(results, 1))),
      1, kMostPieces);
  const Dim is_cut = is_less(1, pieces);
  const Array totals = w.workspace(compute_type(x.dtype), is_cut * pieces * results);

  teams.begin(pieces * results);
  const Texts at = w.coordinates("item", {pieces, results});
  write_fold(w, folding,
             formatted("index_t position = {} * {} + lane; position < {}; position += {}", at[0],
                       lanes, w.argument(length), w.size(pieces * lanes)),
             w.read(x, lines.offset(w, at[1], "position")));
  teams.combine("total", x.dtype, folding.function);
  w.write("if (!is_real || lane != 0) return;");
  if (is_cut.is(0)) return write_total(w, "item", length);
  w.write("if ($is_cut) {", {{"is_cut", w.argument(is_cut)}});
  w.assign(totals, "item", "total");
  w.write("} else {");
  write_total(w, "item", length);

  w.begin_each(is_cut * results);
  write_fold(w, folding, formatted("index_t piece = 0; piece < {}; ++piece", w.argument(pieces)),
             w.read(totals, formatted("piece * {} + index", w.argument(results))));
  write_total(w, "index", length);
}

// Whether element `a` at `a_at` comes before `b` at `b_at`. NaN comes first or last of all.
struct Ranking {
  bool largest;
  bool is_nan_first;
  bool is_later_first;

  Text precedes(const Text& a, const Text& b) const {
    return filled(
        "(($a == $b || ($a != $a && $b != $b)) ? $a$at $tie $b$at : "
        "$a $order $b || $nan != $nan)",
        {{"a", a},
         {"b", b},
         {"at", "_at"},
         {"tie", is_later_first ? ">" : "<"},
         {"order", largest ? ">" : "<"},
         {"nan", is_nan_first ? a : b}});
  }
};

// Declares `best` and `best_at`: the first in the ranking of the elements for which `is_open`
// holds.
void write_search(Writer& w, Teams& teams, const Lines& lines, const Ranking& ranking,
                  const Text& is_open) {
  const Text type = arithmetic_type(lines.along.dtype);
  const auto keep_better = [&](const Text& rival, const Text& condition) {
    return formatted("if ({1} && (best_at < 0 || {2})) {{\nbest = {0};\nbest_at = {0}_at;\n}}",
                     rival, condition, ranking.precedes(rival, "best"));
  };
  w.write(R"(
    $T best = 0;
    index_t best_at = -1;
    for (index_t element_at = lane; element_at < $length; element_at += $lanes) {
      const $T element = $element;
      $keep
    })",
          {{"T", type},
           {"length", w.argument(lines.along.count())},
           {"lanes", std::to_string(teams.lanes())},
           {"element", w.read(lines.along, lines.offset(w, "item", "element_at"))},
           {"keep", keep_better("element", is_open)}});
  teams.combine({{type, "best"}, {"index_t", "best_at"}},
                keep_better("other_best", "other_best_at >= 0"));
}

void write_arg_reduce(Writer& w) {
  const ArgReduce& op = w.op<ArgReduce>();
  const Lines lines(w.input(0), {op.axis});
  Teams teams(w, lines.along.count(), lines.is_contiguous(), kShare);
  teams.begin(lines.across.count());
  write_search(w, teams, lines, {op.search.largest, true, op.search.last}, "1");
  w.write("if (is_real && lane == 0)");
  w.assign(w.output(), "item", "best_at");
}

// Each search finds what follows the last one's find, so the time grows with the count.
void write_top_indices(Writer& w) {
  const TopIndices& op = w.op<TopIndices>();
  const Array x = w.input(0);
  const Lines lines(x, {x.rank() - 1});
  const Ranking ranking = {op.largest, op.largest, false};
  Teams teams(w, lines.along.count(), lines.is_contiguous(), kShare);
  teams.begin(lines.across.count());
  const Text count = w.argument(op.count);
  w.write(R"(
    $T found = 0;
    index_t found_at = -1;
    for (index_t place = 0; place < $count; ++place) {)",
          {{"T", arithmetic_type(x.dtype)}, {"count", count}});
  write_search(w, teams, lines, ranking,
               formatted("(found_at < 0 || {})", ranking.precedes("found", "element")));
  w.write("found = best;\nfound_at = best_at;\nif (is_real && lane == 0)");
  w.assign(w.output(), formatted("item * {} + place", count), "best_at");
}

Refusal refuse_top_indices(const Node& node, const Capabilities& /*device*/) {
  constexpr int64_t kMostSearches = 1024;
  const Dim most = min(node.as<TopIndices>()->count, node.input(0).dim(-1));
  return most.highest() > kMostSearches ? "it may have to sort long rows" : Refusal();
}

Text accumulated(Accumulation::Kind kind, DType dtype) {
  if (kind == Accumulation::Kind::kLogSumExp) {
    return "total == element ? total + log(($T)2) : "
           "GREATER(total, element) + log1p(exp(-fabs(total - element)))";
  }
  return applied(
      kind == Accumulation::Kind::kSum ? ScalarFunction::kAdd : ScalarFunction::kMultiply, dtype,
      "total", "element");
}

// One thread walks each line.
void write_accumulate(Writer& w) {
  const auto& [how, axis] = w.op<Accumulate>();
  const Array x = w.input(0);
  const Lines from(x, {axis});
  const Lines to(w.output(), {axis});
  const Text type = arithmetic_type(x.dtype);
  const Text start = how.kind == Accumulation::Kind::kLogSumExp ? lowest_value(x.dtype)
                     : how.kind == Accumulation::Kind::kSum     ? "0"
                                                                : "1";
  w.begin_each(from.across.count());
  const Text length = w.argument(x.shape[axis]);
  w.write(R"(
    $T total = $start;
    for (index_t step = 0; step < $length; ++step) {
      const index_t position = $position;
      const $T element = $element;
      const $T before = total;
      total = $next;)",
          {{"T", type},
           {"start", start},
           {"length", length},
           {"position", how.reverse ? length + " - 1 - step" : "step"},
           {"element", w.read(x, from.offset(w, "index", "position"))},
           {"next", filled(accumulated(how.kind, x.dtype), {{"T", type}})}});
  w.assign(w.output(), to.offset(w, "index", "position"), how.exclusive ? "before" : "total");
}

}  // namespace

void add_reduction_kernels(GeneratorTable& table) {
  table.push_back({kOpId<Reduce>, write_reduce});
  table.push_back({kOpId<ArgReduce>, write_arg_reduce});
  table.push_back({kOpId<TopIndices>, write_top_indices, refuse_top_indices});
  table.push_back({kOpId<Accumulate>, write_accumulate});
}

}  // namespace azl::gpu
