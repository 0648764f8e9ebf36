// Pools, resizing and sampling. Where an operator is linear and works on each axis apart, its
// weights are found by running it on a probe, so the geometry is not written a second time.
#include <limits>

#include "autodiff/rule.h"
#include "autodiff/sampling.h"
#include "ops/backward.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/resize.h"
#include "ops/vision.h"

namespace azl::autodiff {
namespace {

using Filter = Sampling::Filter;

// ---- Windows ----

// [windows, taps]: the position that each tap covers, or `size` if it falls on padding.
Value tap_positions(Graph& graph, const WindowAxis& axis, const Dim& windows, const Dim& size) {
  const Value positions = iota_along(graph, windows, 0, 2) * dim_scalar(graph, axis.stride) +
                          iota(graph, axis.size) * dim_scalar(graph, axis.dilation) -
                          dim_scalar(graph, axis.before);
  const Value outside = dim_scalar(graph, size);
  return select(less(positions, dim_scalar(graph, 0)), outside, minimum(positions, outside));
}

// What a mean divides each window's sum by, as a factor.
Value mean_factors(const Pool& op, Value x) {
  Shape shape = x.shape();
  shape.front() = 1;
  shape.back() = 1;
  const Value ones = full(x.graph(), shape, 1, compute_type(x.dtype()));
  const Value counts = emit(Pool{Pool::Kind::kSum, op.window}, {ones});
  return cast(emit(op, {ones}) / maximum(counts, scalar_like(counts, 1)), x.dtype());
}

Values pooling(const Backward& step) {
  const auto& op = step.op<Pool>();
  const Value x = step.input(0);
  Value g = step.gradient();
  if (op.kind == Pool::Kind::kMaximum) return {emit(MaxPoolGradient{op.window}, {x, g})};
  if (op.kind != Pool::Kind::kSum) g = g * mean_factors(op, x);
  for (int axis = op.window.rank(); axis >= 1; --axis) {
    const WindowAxis& window = op.window.axes[axis - 1];
    const Value positions = tap_positions(step.graph(), window, g.dim(axis), x.dim(axis));
    Shape for_each_tap = g.shape();
    for_each_tap.insert(for_each_tap.begin() + axis + 1, window.size);
    const Value terms = broadcast_to(unsqueeze(g, {axis + 1}), for_each_tap);
    g = slice(gather_gradient(positions, terms, axis, x.dim(axis) + 1), axis, 0, x.dim(axis));
  }
  return {g};
}

Values folding(const Backward& step) {
  const auto& op = step.op<Fold>();
  const int rank = op.window.rank();
  Value g = step.gradient();
  Ints order(2 * rank + 1);
  for (int i = rank - 1; i >= 0; --i) {
    const Value positions = tap_positions(step.graph(), op.window.axes[i],
                                          step.input(0).dim(1 + rank + i), op.sizes[i]);
    Shape border = g.shape();
    border[i + 1] = 1;
    g = gather(concat({g, zeros(step.graph(), border, g.dtype())}, i + 1), positions, i + 1);
    order[1 + i] = 2 + 2 * i;
    order[1 + rank + i] = 1 + 2 * i;
  }
  return {transpose(g, order)};
}

// ---- Resize ----

// No output position reads a longer run of inputs.
Dim filter_width(const Sampling& sampling, const Dim& inputs, const Dim& outputs) {
  if (sampling.filter == Filter::kNearest) return 1;
  const int64_t taps = sampling.filter == Filter::kLinear ? 2 : 4;
  if (!sampling.antialias) return taps;
  return max(min(inputs, (ceil_div(2 * inputs, max(2 * outputs - 1, 1)) + 1) * taps), 1);
}

// Resizes the first axis of a probe as the node resizes the `i`th of its axes.
Value resize_probe(const Backward& step, int64_t i, Value probe) {
  const auto& op = step.op<Resize>();
  Resize along = {{0}, {op.sizes[i]}, op.sampling};
  along.sampling.extrapolation = 0;
  const Value scale = step.input(1) ? slice(step.input(1), 0, i, 1) : Value();
  const Value region = step.input(2) ? slice(step.input(2), 0, i, 2, std::ssize(op.axes)) : Value();
  return emit(along, {probe, scale, region});
}

bool leaves_axis_alone(const Backward& step, int64_t i) {
  const auto& op = step.op<Resize>();
  if (step.input(2) || !step.graph().same(step.input(0).shape()[op.axes[i]], op.sizes[i])) {
    return false;
  }
  return !step.input(1) || scalar_value(slice(step.input(1), 0, i, 1)) == 1;
}

// The probe is a set of combs, whose teeth are so far apart that an output sees one tooth of each.
Value resize_back(const Backward& step, int64_t i, Value g) {
  const auto& op = step.op<Resize>();
  Graph& graph = step.graph();
  const auto axis = static_cast<int>(op.axes[i]);
  const Dim& size = step.input(0).dim(axis);
  const Dim width = filter_width(op.sampling, size, g.dim(axis));
  const Value position = iota_along(graph, size, 0, 2);
  const Value phase = binary(ScalarFunction::kFloorMod, position, dim_scalar(graph, width));
  const Value combs = cast(equal(phase, iota(graph, width)), DType::kFloat64);
  const Value weights = resize_probe(step, i, combs);
  const Value weighted = resize_probe(step, i, combs * cast(position, DType::kFloat64));
  const Value is_used = logical_not(equal(weights, scalar_like(weights, 0)));
  const Value origins = only_where(is_used, unary(ScalarFunction::kRound, weighted / weights));

  Shape aligned = weights.shape();
  aligned.resize(g.rank() + 1 - axis, 1);
  const Value terms = unsqueeze(g, {axis + 1}) * reshape(cast(weights, g.dtype()), aligned);
  return gather_gradient(cast(origins, DType::kInt64), terms, axis, size);
}

Values resizing(const Backward& step) {
  const auto& op = step.op<Resize>();
  if (step.wants(2)) refuse("its region of interest depends on what is differentiated");
  Value g = step.gradient();
  for (int64_t i = 0; i < std::ssize(op.axes); ++i) {
    if (!leaves_axis_alone(step, i)) g = resize_back(step, i, g);
  }
  return {g};
}

// ---- Points and regions ----

Values point_sampling(const Backward& step) {
  return through_stand_in(step, [&](const Values& x) {
    return Values{sample_by_gathering(step.op<SamplePoints>(), x[0], x[1])};
  });
}

// [box, bin, position]: the weights of the rows of the image, or of its columns. The probe has a
// channel for each position, and one pixel along the other axis.
Value region_weights(const Backward& step, bool of_rows) {
  Graph& graph = step.graph();
  PoolRegions op = step.op<PoolRegions>();
  op.height = of_rows ? op.height : op.width;
  op.width = 1;
  const Value boxes = step.input(1);
  const Dim& size = step.input(0).dim(of_rows ? 1 : 2);
  const Value position = iota_along(graph, size, 1, 4);
  const Value probe = cast(equal(position, iota(graph, size)), boxes.dtype());
  const auto edge = [&](int side) { return slice(boxes, 1, side + (of_rows ? 1 : 0), 1); };
  const auto fixed = [&](double at) { return full(graph, {boxes.dim(0), 1}, at, boxes.dtype()); };
  const Value narrow = concat({fixed(0), edge(0), fixed(0.5 / op.scale), edge(2)}, 1);
  return squeeze(emit(op, {probe, narrow, zeros(graph, {boxes.dim(0)}, DType::kInt64)}), {2});
}

// The largest of each bin's pixels, for [box, position, ...] and weights [box, bin, position].
Value largest_in_bins(Value x, Value weights) {
  const Value is_inside = less(scalar_like(weights, 0), unsqueeze(weights, {3, 4}));
  const Value nothing = scalar_like(x, -std::numeric_limits<double>::infinity());
  return squeeze(reduce(Reduction::kMaximum, select(is_inside, unsqueeze(x, {1}), nothing), {2}),
                 {2});
}

// The boxes get no gradient, as in torchvision.
Values region_pooling(const Backward& step) {
  const auto& op = step.op<PoolRegions>();
  if (op.kind == PoolRegions::Kind::kMaximumOfSamples) refuse("its mode is \"max\"");
  const Value x = step.input(0);
  const Value rows = region_weights(step, true);
  const Value columns = region_weights(step, false);
  if (op.kind == PoolRegions::Kind::kMaximumOfPixels) {
    return through_stand_in(step, [&](const Values& operands) {
      const Value strips = largest_in_bins(gather(operands[0], operands[2], 0), rows);
      return Values{swap_axes(largest_in_bins(swap_axes(strips, 1, 2), columns), 1, 2)};
    });
  }
  const Value strips = matmul(unsqueeze(swap_axes(columns, 1, 2), {1}), step.gradient());
  const Value image = iota_along(step.graph(), x.dim(0), 1, 4);
  const Value is_its_image = equal(unsqueeze(step.input(2), {1, 2, 3}), image);
  const Value spread = swap_axes(only_where(is_its_image, unsqueeze(rows, {1})), 1, 2);
  const auto as_matrix = [](Value y) { return merge_axes(merge_axes(y, 2, 4), 0, 2); };
  return {matmul(swap_axes(as_matrix(spread), 0, 1), as_matrix(strips))};
}

}  // namespace

void add_image_rules(RuleTable& table) {
  table.insert(table.end(), {
                                {kOpId<Pool>, pooling, true},
                                {kOpId<Fold>, folding},
                                {kOpId<Resize>, resizing, true},
                                {kOpId<SamplePoints>, point_sampling},
                                {kOpId<PoolRegions>, region_pooling},
                            });
}

}  // namespace azl::autodiff
