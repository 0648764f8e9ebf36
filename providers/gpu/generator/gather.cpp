// Kernels that go by indices. Each index is checked before it is used, and a bad one is reported.
#include "gpu/generator/generator.h"
#include "gpu/generator/writer.h"
#include "ops/indexing.h"
#include "ops/movement.h"

namespace azl::gpu {
namespace {

// The index at `offset`, counted from the start of an axis of `size`. A thread with a bad one
// stops.
Text checked_index(Writer& w, const Array& indices, const Text& offset, const Dim& size) {
  const Text given = w.let(w.read(indices, offset), "i64");
  const Text limit = w.argument(size);
  w.write("if ($given < -(i64)$limit || $given >= $limit) {\nREPORT($given)\nreturn;\n}",
          {{"given", given}, {"limit", limit}});
  return w.let(formatted("(index_t)({0} < 0 ? {0} + {1} : {0})", given, limit));
}

// A negative `axis` stands for any of several.
void allow_bad_indices(Writer& w, int axis) {
  w.allow_faults([axis](int64_t index, const Operands& operands) {
    const Text where = axis < 0 ? "" : formatted("axis {} of ", axis);
    return formatted("index {} is out of range for {}{}", index, where, operands.inputs[0]);
  });
}

void write_gather(Writer& w) {
  const int axis = w.op<Gather>().axis;
  const Array data = w.input(0).as_bits();
  const Array indices = w.input(1);
  const Array y = w.output().as_bits();
  const Array outer = data.axes(0, axis);
  const Array inner = data.axes(axis + 1, data.rank());
  const int width = pack_width({&inner, 1});
  w.begin_each(y.count(), width);
  allow_bad_indices(w, axis);
  const Texts at = w.coordinates("index", {outer.count(), indices.count(), inner.count()});
  const Text position = checked_index(w, indices, w.offset(at[1], indices), data.shape[axis]);
  w.load("values", data,
         formatted("{} + {} + {}", w.offset(at[0], outer),
                   w.offset_at({position}, data.axes(axis, axis + 1)), w.offset(at[2], inner)),
         width);
  w.store("values", y, "index", width);
}

// Where in `data` the indices send their element at these coordinates.
Text element_offset(Writer& w, const Array& data, const Array& indices, int axis, Texts at) {
  allow_bad_indices(w, axis);
  at[axis] = checked_index(w, indices, w.offset_at(at, indices), data.shape[axis]);
  return w.offset_at(at, data);
}

// Where in `data` the slice numbered `slice` begins.
Text slice_offset(Writer& w, const Array& data, const Array& indices, int batch_axes,
                  const Text& slice) {
  const int last = indices.rank() - 1;
  const auto depth = static_cast<int>(indices.shape[last].value());
  allow_bad_indices(w, depth == 1 ? batch_axes : -1);
  const Text first = w.let(w.offset(slice, indices.axes(0, last)));
  Texts at;
  for (int i = 0; i < depth; ++i) {
    const Text offset = formatted("{} + {}", first, w.size(indices.strides[last] * i));
    at.push_back(checked_index(w, indices, offset, data.shape[batch_axes + i]));
  }
  const Text batch = formatted("({} / {})", slice, w.size(indices.axes(batch_axes, last).count()));
  return formatted("{} + {}", w.offset(batch, data.axes(0, batch_axes)),
                   w.offset_at(at, data.axes(batch_axes, batch_axes + depth)));
}

void write_gather_elements(Writer& w) {
  const Array data = w.input(0).as_bits();
  const Array indices = w.input(1);
  w.begin_each(indices.count());
  const Text offset = element_offset(w, data, indices, w.op<GatherElements>().axis,
                                     w.coordinates("index", indices.shape));
  w.assign(w.output().as_bits(), "index", w.read(data, offset));
}

void write_gather_slices(Writer& w) {
  const int batch_axes = w.op<GatherSlices>().batch_axes;
  const Array data = w.input(0).as_bits();
  const Array indices = w.input(1);
  const Array inner =
      data.axes(batch_axes + static_cast<int>(indices.shape.back().value()), data.rank());
  w.begin_each(w.output().count());
  const Texts at =
      w.coordinates("index", {indices.axes(0, indices.rank() - 1).count(), inner.count()});
  const Text start = slice_offset(w, data, indices, batch_axes, at[0]);
  w.assign(w.output().as_bits(), "index",
           w.read(data, formatted("{} + {}", start, w.offset(at[1], inner))));
}

// A scatter's updates as [steps, lines]. Those of different lines never meet, and those of one line
// must apply in the order of their steps.
struct Scatter {
  Update update;
  Dim steps;
  Dim lines;

  // Gives the offsets of an update in the dense result and in the updates.
  std::function<std::pair<Text, Text>(const Text& step, const Text& line)> locate;
};

void write_conversion(Writer& w, const Array& from, const Array& to) {
  w.begin_each(from.count());
  w.assign(to, "index", w.read(from, w.offset("index", from)));
}

// All updates run at once. Those that meet agree through an atomic maximum on which is the last.
void write_replacing(Writer& w, const Scatter& scatter) {
  const Array y = w.output().as_bits();
  const Array last_steps = w.workspace(DType::kInt32, y.count());
  write_conversion(w, w.input(0).as_bits(), y);
  w.assign(last_steps, "index", "0");
  for (const bool is_decided : {false, true}) {
    w.begin_each(scatter.steps * scatter.lines);
    const Texts at = w.coordinates("index", {scatter.steps, scatter.lines});
    const auto [target, source] = scatter.locate(at[0], at[1]);
    w.write(is_decided ? "if ($last[$target] == (i32)$step)"
                       : "ATOMIC_MAX($last + $target, (i32)$step);",
            {{"last", w.pointer(last_steps)}, {"target", target}, {"step", at[0]}});
    if (is_decided) w.assign(y, target, w.read(w.input(1).as_bits(), source));
  }
}

// Atomic sums would round differently from run to run. So each place has one owner among the
// threads of its line, which all walk the line's indices in order.
void write_combining(Writer& w, const Scatter& scatter, ScalarFunction function) {
  constexpr int64_t kEnoughThreads = 1 << 14;
  const Array y = w.output();
  const DType dtype = compute_type(y.dtype);
  const Array totals = dtype == y.dtype ? y : w.workspace(dtype, y.count());
  const Dim owners = clamp(floor_div(kEnoughThreads, max(scatter.lines, 1)), 1,
                           max(floor_div(scatter.steps, 64), 1));
  write_conversion(w, w.input(0), totals);
  w.begin_each(scatter.lines * owners);
  const Texts at = w.coordinates("index", {owners, scatter.lines});
  w.write("for (index_t step = 0; step < $steps; ++step) {",
          {{"steps", w.argument(scatter.steps)}});
  const auto [target, source] = scatter.locate("step", at[1]);
  w.write(R"(
    const index_t place = $target;
    if (((u32)place * 0x9E3779B1u >> 16) % (u32)$owners != (u32)$owner) continue;
    const $T total = $total;
    const $T update = $update;)",
          {{"target", target},
           {"owners", w.argument(owners)},
           {"owner", at[0]},
           {"T", arithmetic_type(dtype)},
           {"total", w.read(totals, "place")},
           {"update", w.read(w.input(1), source)}});
  w.assign(totals, "place", applied(function, dtype, "total", "update"));
  if (dtype != y.dtype) write_conversion(w, totals, y);
}

void write_scatter(Writer& w, const Scatter& scatter) {
  switch (scatter.update) {
    case Update::kAdd:
      return write_combining(w, scatter, ScalarFunction::kAdd);
    case Update::kMultiply:
      return write_combining(w, scatter, ScalarFunction::kMultiply);
    case Update::kMinimum:
      return write_combining(w, scatter, ScalarFunction::kMinimum);
    case Update::kMaximum:
      return write_combining(w, scatter, ScalarFunction::kMaximum);
    default:
      return write_replacing(w, scatter);
  }
}

void write_scatter_elements(Writer& w) {
  const ScatterElements& op = w.op<ScatterElements>();
  const Array indices = w.input(2);
  Shape others = indices.shape;
  others[op.axis] = 1;
  const auto locate = [&](const Text& step, const Text& line) {
    Texts at = w.coordinates(line, others);
    at[op.axis] = step;
    return std::pair(element_offset(w, w.output(), indices, op.axis, at),
                     w.offset_at(at, w.input(1)));
  };
  write_scatter(w, {op.update, indices.shape[op.axis], product(others), locate});
}

void write_scatter_slices(Writer& w) {
  const Array indices = w.input(2);
  const Array updates = w.input(1);
  const Array slices = updates.axes(0, indices.rank() - 1);
  const Array inner = updates.axes(slices.rank(), updates.rank());
  const auto locate = [&](const Text& step, const Text& line) {
    return std::pair(formatted("{} + {}", slice_offset(w, w.output(), indices, 0, step), line),
                     formatted("{} + {}", w.offset(step, slices), w.offset(line, inner)));
  };
  write_scatter(w, {w.op<ScatterSlices>().update, slices.count(), inner.count(), locate});
}

template <class Op>
Refusal refuse_scatter(const Node& node, const Capabilities& /*device*/) {
  return node.as<Op>()->update == Update::kMean ? "there is no GPU kernel for a scattered mean"
                                                : Refusal();
}

void write_require_within(Writer& w) {
  const Array x = w.input(0);
  w.begin_each(x.count());
  w.allow_faults([what = w.op<RequireWithin>().what](int64_t value, const Operands&) {
    return formatted("the {} {} is out of range", what, value);
  });
  w.write("const i64 value = $value;\nif (value < $lowest || value > $highest) REPORT(value)",
          {{"value", w.read(x, w.offset("index", x))},
           {"lowest", w.read(w.input(1), "0")},
           {"highest", w.read(w.input(2), "0")}});
  w.assign(w.output(), "index", "value");
}

}  // namespace

void add_gather_kernels(GeneratorTable& table) {
  table.push_back({kOpId<Gather>, write_gather});
  table.push_back({kOpId<GatherElements>, write_gather_elements});
  table.push_back({kOpId<GatherSlices>, write_gather_slices});
  table.push_back(
      {kOpId<ScatterElements>, write_scatter_elements, refuse_scatter<ScatterElements>});
  table.push_back({kOpId<ScatterSlices>, write_scatter_slices, refuse_scatter<ScatterSlices>});
  table.push_back({kOpId<RequireWithin>, write_require_within});
}

}  // namespace azl::gpu
