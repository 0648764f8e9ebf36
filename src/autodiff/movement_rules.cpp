// Operators that rearrange, gather and scatter elements.
#include "autodiff/rule.h"
#include "ops/backward.h"
#include "ops/cache.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/pad.h"

namespace azl::autodiff {
namespace {

// Serves any operator that only moves elements or writes zeros: it runs on the numbers of the
// elements, from 1, which tells where each result came from.
Values by_tracing(const Backward& step) {
  Graph& graph = step.graph();
  Values operands = step.node().inputs();
  const size_t moved = step.node().op().moved_operands(operands.size());
  Shape starts = {1};
  for (size_t i = 0; i < moved; ++i) {
    const Dim count = operands[i] ? operands[i].type().count() : 0;
    if (operands[i]) {
      const Value numbers = iota(graph, count) + dim_scalar(graph, starts.back());
      operands[i] = reshape(numbers, operands[i].shape());
    }
    starts.push_back(starts.back() + count);
  }
  const Value origins = graph.add(step.node().op_ref(), std::move(operands)).front();
  const Value sums = gather_gradient(origins, step.gradient(), 0, starts.back());
  Values results(moved);
  for (size_t i = 0; i < moved; ++i) {
    if (step.wants(i)) results[i] = slice(sums, 0, starts[i], starts[i + 1] - starts[i]);
  }
  return results;
}

Values reshaping(const Backward& step) {
  return {step.gradient()};
}

Values transposition(const Backward& step) {
  return {transpose(step.gradient(), inverse_permutation(step.op<Transpose>().permutation))};
}

Values slicing(const Backward& step) {
  const auto& op = step.op<Slice>();
  Graph& graph = step.graph();
  const Value g = step.gradient();
  const Dim& length = step.input(0).dim(op.axis);
  if (op.step.is(-1) && graph.same(op.size, length)) return {reverse(g, op.axis)};
  if (!op.step.is(1)) {
    const Value offsets = iota(graph, op.size) * dim_scalar(graph, op.step);
    return {gather_gradient(offsets + dim_scalar(graph, op.start), g, op.axis, length)};
  }
  Shape before(g.rank(), 0);
  Shape after(g.rank(), 0);
  before[op.axis] = op.start;
  after[op.axis] = length - op.start - op.size;
  return {pad(g, before, after)};
}

Values broadcasting(const Backward& step) {
  return {sum_to(step.gradient(), step.input(0).shape())};
}

Values concatenation(const Backward& step) {
  const int axis = step.op<Concat>().axis;
  Values results;
  Dim start = 0;
  for (const Value part : step.node().inputs()) {
    const bool wanted = step.wants(results.size());
    results.push_back(wanted ? slice(step.gradient(), axis, start, part.dim(axis)) : Value());
    start = start + part.dim(axis);
  }
  return results;
}

Values gathering(const Backward& step) {
  const int axis = step.op<Gather>().axis;
  return {gather_gradient(step.input(1), step.gradient(), axis, step.input(0).dim(axis))};
}

Values gathering_adjoint(const Backward& step) {
  return {{}, gather(step.gradient(), step.input(0), step.op<GatherGradient>().axis)};
}

// One element from each line, as a loss picks its label, needs only elementwise work.
Values element_gathering(const Backward& step) {
  const int axis = step.op<GatherElements>().axis;
  const Value x = step.input(0);
  const Value g = step.gradient();
  Shape lines = x.shape();
  lines[axis] = 1;
  if (!step.graph().same(g.shape(), lines)) {
    return {scatter_elements(or_zeros({}, x), step.input(1), g, axis, Update::kAdd)};
  }
  const Dim& size = x.dim(axis);
  const Value index = require_within(step.input(1), -size, size - 1, "index");
  const Value place = binary(ScalarFunction::kFloorMod, index, dim_scalar(step.graph(), size));
  return {only_where(equal(place, iota_along(step.graph(), size, axis, x.rank())), g)};
}

Values slice_gathering(const Backward& step) {
  if (step.op<GatherSlices>().batch_axes > 0) return by_tracing(step);
  return {
      scatter_slices(or_zeros({}, step.input(0)), step.input(1), step.gradient(), Update::kAdd)};
}

Values padding(const Backward& step) {
  const auto& op = step.op<Pad>();
  if (step.wants(1)) return by_tracing(step);
  Value g = step.gradient();
  if (op.mode == PadMode::kConstant) {
    const auto negated = [](Shape amounts) {
      for (Dim& amount : amounts) amount = -amount;
      return amounts;
    };
    return {pad(g, negated(op.before), negated(op.after))};
  }
  for (int axis = 0; axis < g.rank(); ++axis) {
    if (op.before[axis].is(0) && op.after[axis].is(0)) continue;
    const Dim& size = step.input(0).dim(axis);
    const Value origins =
        pad(iota(step.graph(), size), {op.before[axis]}, {op.after[axis]}, op.mode);
    g = gather_gradient(origins, g, axis, size);
  }
  return {g};
}

Values triangle(const Backward& step) {
  return {emit(step.op<Triangle>(), {step.gradient(), step.input(1)})};
}

// Either kind of scatter with its indices, and the gather that reads the same places.
class Places {
 public:
  explicit Places(const Node& node)
      : elements_(node.as<ScatterElements>()), indices_(node.input(2)) {}

  Value read(Value x) const {
    return elements_ != nullptr ? gather_elements(x, indices_, elements_->axis)
                                : gather_slices(x, indices_);
  }

  Value combine(Value data, Value updates, Update update = Update::kAdd) const {
    return elements_ != nullptr ? scatter_elements(data, indices_, updates, elements_->axis, update)
                                : scatter_slices(data, indices_, updates, update);
  }

 private:
  const ScatterElements* elements_;
  Value indices_;
};

// Each factor gets the product of the others, which a division gives unless there are zeros.
Values scattered_product(const Backward& step, const Places& places) {
  const Value g = step.gradient();
  const Value zero = scalar_like(g, 0);
  const auto is_zero = [&](size_t i) { return cast(equal(step.input(i), zero), g.dtype()); };
  const auto factor = [&](size_t i) { return step.input(i) + is_zero(i); };
  const Value scaled = g * places.combine(factor(0), factor(1), Update::kMultiply);
  const Value zero_count = places.combine(is_zero(0), is_zero(1));
  return {only_where(equal(zero_count, is_zero(0)), scaled / factor(0)),
          only_where(equal(places.read(zero_count), is_zero(1)), places.read(scaled) / factor(1))};
}

// The elements that count share the gradient equally.
Values shared_among(const Backward& step, const Places& places, Value of_data, Value of_updates) {
  const Value share = step.gradient() / places.combine(of_data, of_updates);
  return {share * of_data, places.read(share) * of_updates};
}

template <class Op>
Values scattering(const Backward& step) {
  const Update update = step.op<Op>().update;
  if (update == Update::kReplace) return by_tracing(step);
  const Places places(step.node());
  const Value g = step.gradient();
  if (update == Update::kAdd) return {g, places.read(g)};
  if (update == Update::kMultiply) return scattered_product(step, places);
  if (update == Update::kMean) {
    const auto ones = [&](size_t i) {
      return broadcast_to(scalar_like(g, 1), step.input(i).shape());
    };
    return shared_among(step, places, ones(0), ones(1));
  }
  return shared_among(step, places, cast(equal(step.input(0), step.output()), g.dtype()),
                      cast(equal(step.input(1), places.read(step.output())), g.dtype()));
}

}  // namespace

void add_movement_rules(RuleTable& table) {
  table.insert(table.end(), {
                                {kOpId<Reshape>, reshaping, true},
                                {kOpId<Transpose>, transposition, true},
                                {kOpId<Slice>, slicing, true},
                                {kOpId<Broadcast>, broadcasting, true},
                                {kOpId<Concat>, concatenation, true},
                                {kOpId<Gather>, gathering, true},
                                {kOpId<GatherGradient>, gathering_adjoint},
                                {kOpId<GatherElements>, element_gathering, true},
                                {kOpId<GatherSlices>, slice_gathering, true},
                                {kOpId<Pad>, padding, true},
                                {kOpId<Triangle>, triangle, true},
                                {kOpId<ScatterElements>, scattering<ScatterElements>},
                                {kOpId<ScatterSlices>, scattering<ScatterSlices>},
                                {kOpId<AppendToCache>, by_tracing},
                            });
}

}  // namespace azl::autodiff
