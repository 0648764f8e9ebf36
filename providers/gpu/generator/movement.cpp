// Each thread finds where one pack of the result comes from, so the writes are contiguous.
#include "ops/movement.h"

#include <algorithm>

#include "gpu/generator/generator.h"
#include "gpu/generator/writer.h"
#include "ops/cache.h"
#include "ops/indexing.h"
#include "ops/pad.h"

namespace azl::gpu {
namespace {

constexpr size_t kPartsPerKernel = 8;

void write_zeros(Writer& w, const Array& array, int width) {
  w.write(formatted("{} values[{}] = {{0}};", arithmetic_type(array.dtype), width));
}

// Joins the inputs [first, last), which begin at `start` along the axis. Returns their length.
Dim write_parts(Writer& w, size_t first, size_t last, const Dim& start) {
  const int axis = w.op<Concat>().axis;
  Array y = w.output().as_bits();
  y.start = start * y.strides[axis];
  std::vector<Array> parts;
  Dim length = 0;
  for (size_t i = first; i < last; ++i) {
    parts.push_back(w.input(i).as_bits());
    length = length + parts.back().shape[axis];
  }
  const int width = pack_width(parts);
  const Dim outer = y.axes(0, axis).count();
  const Dim inner = y.axes(axis + 1, y.rank()).count();
  w.begin_each(outer * length * inner, width);
  const Texts at = w.coordinates("index", {outer, length, inner});
  const auto offset = [&](const Array& array, const Text& position) {
    return formatted("{} + {} + {}", w.offset(at[0], array.axes(0, axis)),
                     w.offset_at({position}, array.axes(axis, axis + 1)),
                     w.offset(at[2], array.axes(axis + 1, array.rank())));
  };
  const Text target = w.let(offset(y, formatted("{} + {}", at[1], w.argument(start))));
  w.write("index_t position = $position;", {{"position", at[1]}});
  for (const Array& part : parts) {
    const Text size = w.argument(part.shape[axis]);
    w.write("if (position < $size) {", {{"size", size}});
    w.load("values", part, offset(part, "position"), width);
    w.store("values", y, target, width);
    w.write("return;\n}\nposition -= $size;", {{"size", size}});
  }
  return length;
}

void write_concat(Writer& w) {
  const size_t count = w.node().inputs().size();
  Dim start = 0;
  for (size_t first = 0; first < count; first += kPartsPerKernel) {
    start = start + write_parts(w, first, std::min(first + kPartsPerKernel, count), start);
  }
}

// Which of `kept` elements stands at `position`, which may lie outside them.
Text fold_position(Writer& w, PadMode mode, const Text& position, const Dim& kept) {
  if (mode == PadMode::kConstant) return position;
  if (mode == PadMode::kEdge) return formatted("CLAMPED({}, 0, {})", position, w.size(kept - 1));
  const Text period = w.size(max(mode == PadMode::kWrap ? kept : 2 * kept - 2, 1));
  const Text phase = w.let(formatted("({0} % {1} + {1}) % {1}", position, period));
  return formatted("({0} < {1} ? {0} : {2} - {0})", phase, w.size(kept), period);
}

void write_pad(Writer& w) {
  const Pad& op = w.op<Pad>();
  const Array x = w.input(0).as_bits();
  const Array y = w.output().as_bits();
  const auto is_padded = [&](int axis) { return !op.before[axis].is(0) || !op.after[axis].is(0); };
  const int width = x.rank() == 0 || is_padded(x.rank() - 1) ? 1 : pack_width({&y, 1});
  w.begin_each(y.count(), width);
  Texts at = w.coordinates("index", y.shape);
  Texts inside = {"1"};
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!is_padded(axis)) continue;
    const Dim first = max(-op.before[axis], 0);
    const Dim kept = x.shape[axis] - first + min(op.after[axis], 0);
    const Text position = w.let(formatted("{} - {}", at[axis], w.size(max(op.before[axis], 0))));
    if (op.mode == PadMode::kConstant) {
      inside.push_back(formatted("{0} >= 0 && {0} < {1}", position, w.size(kept)));
    } else if (kept.lowest() <= 0) {
      w.allow_faults([](int64_t, const Operands&) {
        return "an axis with no elements can only be padded by a constant";
      });
      w.write("if ($kept <= 0) {\nREPORT(0)\nreturn;\n}", {{"kept", w.size(kept)}});
    }
    at[axis] =
        w.let(formatted("{} + {}", w.size(first), fold_position(w, op.mode, position, kept)));
  }
  w.write("if ($inside) {", {{"inside", joined(inside, " && ")}});
  w.load("values", x, w.offset_at(at, x), width);
  w.store("values", y, "index", width);
  w.write("} else {");
  write_zeros(w, y, width);
  if (w.node().input(1)) {
    w.write(formatted("EACH(e, {}) values[e] = {};", width, w.read(w.input(1).as_bits(), "0")));
  }
  w.store("values", y, "index", width);
}

void write_triangle(Writer& w) {
  const Array x = w.input(0).as_bits();
  const int rank = x.rank();
  w.begin_each(x.count());
  const Texts at =
      w.coordinates("index", {x.axes(0, rank - 2).count(), x.shape[rank - 2], x.shape[rank - 1]});
  w.assign(w.output().as_bits(), "index",
           formatted("(i64)({} - {}) {} {} ? {} : 0", at[2], at[1],
                     w.op<Triangle>().upper ? ">=" : "<=", w.read(w.input(1), "0"),
                     w.read(x, w.offset("index", x))));
}

void write_append_to_cache(Writer& w) {
  const Array past = w.input(0).as_bits();
  const Array rows = w.input(1).as_bits();
  const Array y = w.output().as_bits();
  const int width = pack_width({&y, 1});
  w.begin_each(y.count(), width);
  w.allow_faults([](int64_t kept, const Operands& operands) {
    return formatted("cannot keep {} of {} past rows and add {} in a cache of {}", kept,
                     operands.inputs[0].dim(2), operands.inputs[1].dim(2),
                     operands.outputs[0].dim(2));
  });
  const Texts at = w.coordinates("index", y.shape);
  w.write(R"(
    const i64 kept = $kept;
    if (kept < 0 || kept > $most) {
      REPORT(kept)
      return;
    }
    const index_t row = $row - (index_t)kept;
    if (row < 0) {)",
          {{"kept", w.read(w.input(2), w.offset(at[0], w.input(2)))},
           {"most", w.size(min(past.shape[2], y.shape[2] - rows.shape[2]))},
           {"row", at[2]}});
  w.load("values", past, w.offset_at(at, past), width);
  w.store("values", y, "index", width);
  w.write("} else if (row < $rows) {", {{"rows", w.size(rows.shape[2])}});
  w.load("values", rows, w.offset_at({at[0], at[1], "row", at[3]}, rows), width);
  w.store("values", y, "index", width);
  w.write("} else {");
  write_zeros(w, y, width);
  w.store("values", y, "index", width);
}

}  // namespace

void add_movement_kernels(GeneratorTable& table) {
  table.push_back({kOpId<Concat>, write_concat});
  table.push_back({kOpId<Pad>, write_pad});
  table.push_back({kOpId<Triangle>, write_triangle});
  table.push_back({kOpId<AppendToCache>, write_append_to_cache});
}

}  // namespace azl::gpu
