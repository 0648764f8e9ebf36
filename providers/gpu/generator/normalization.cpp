// Norms and softmax. A team takes a row, in packs, and makes three passes over it. A row of a
// known, moderate length is read once and kept in registers.
#include "gpu/generator/generator.h"
#include "gpu/generator/teams.h"
#include "ops/norm.h"
#include "ops/softmax.h"

namespace azl::gpu {
namespace {

constexpr int64_t kMostKept = 64;

Array with_axis_last(const Array& array, int axis) {
  return array.axes(0, axis)
      .followed_by(array.axes(axis + 1, array.rank()))
      .followed_by(array.axes(axis, axis + 1));
}

class Rows {
 public:
  Rows(Writer& w, int axis)
      : w_(&w),
        x_(with_axis_last(w.input(0), axis)),
        y_(with_axis_last(w.output(), axis)),
        width_(y_.strides.back().is(1) ? pack_width({&y_, 1}) : 1),
        teams_(w, length(), y_.strides.back().is(1), 4 * width_),
        steps_(ceil_div(length(), Dim(teams_.lanes() * width_))),
        keeps_(steps_.is_static() && steps_.value() > 0 && steps_.value() * width_ <= kMostKept) {
    const int last = x_.rank() - 1;
    teams_.begin(x_.axes(0, last).count());
    w.write("typedef $T real;\nconst index_t source = $source;\nconst index_t target = $target;",
            {{"T", arithmetic_type(x_.dtype)},
             {"source", w.offset("item", x_.axes(0, last))},
             {"target", w.offset("item", y_.axes(0, last))}});
    if (!keeps_) return;
    w.write(formatted("real kept[{}][{}];", steps_, width_));
    open_pass();
    load_pack();
    w.write(formatted("EACH(e, {}) kept[step][e] = x[e];", width_));
    w.close_to(0);
  }

  const Dim& length() const { return x_.shape.back(); }

  // Declares `name`, which `function` folds `term` into for each `element` of the row.
  void fold(const Text& name, const Text& start, ScalarFunction function, const Text& term) {
    w_->write(formatted("real {} = {};", name, start));
    open_pass();
    for_elements(formatted("const real term = {};\n{} = {};", term, name,
                           applied(function, x_.dtype, name, "term")));
    w_->close_to(0);
    teams_.combine(name, x_.dtype, function);
  }

  // Stores `result` for each `element`. It may use the nodes' other inputs as vector1[e] and so on.
  void store(const Text& result) {
    w_->write("if (!is_real) return;");
    open_pass();
    for (size_t i = 1; i < w_->node().inputs().size(); ++i) {
      if (!w_->node().input(i)) continue;
      const Array vector = w_->input(i);
      w_->load(formatted("vector{}", i), vector, w_->offset_at({"position"}, vector), width_);
    }
    w_->write(formatted("real y[{}];", width_));
    for_elements(formatted("y[e] = {};", result));
    w_->store("y", y_, "target + " + offset_in(y_), width_);
  }

 private:
  Text offset_in(const Array& array) const {
    return w_->offset_at({"position"}, array.axes(array.rank() - 1, array.rank()));
  }

  void open_pass() {
    w_->write(R"(
      $loop {
        const index_t position = (step * $lanes + lane) * $width;
        if (position < $length) {)",
              {{"loop",
                keeps_ ? formatted("EACH(step, {})", steps_)
                       : formatted("for (index_t step = 0; step < {}; ++step)", w_->size(steps_))},
               {"lanes", std::to_string(teams_.lanes())},
               {"width", std::to_string(width_)},
               {"length", w_->size(length())}});
  }

  void load_pack() { w_->load("x", x_, "source + " + offset_in(x_), width_); }

  void for_elements(const Text& statements) {
    if (!keeps_) load_pack();
    w_->write(formatted("EACH(e, {}) {{\nconst real element = {};\n{}\n}}", width_,
                        keeps_ ? "kept[step][e]" : "x[e]", statements));
  }

  Writer* w_;
  Array x_;
  Array y_;
  int width_;
  Teams teams_;
  Dim steps_;
  bool keeps_;
};

void write_norm(Writer& w) {
  const Norm& op = w.op<Norm>();
  Rows rows(w, w.input(0).rank() - 1);
  const Text length = w.size(rows.length());
  if (op.centre) rows.fold("sum", "0", ScalarFunction::kAdd, "element");
  w.write("const real mean = $mean;", {{"mean", op.centre ? "sum / (real)" + length : "0"}});
  rows.fold("squares", "0", ScalarFunction::kAdd, "(element - mean) * (element - mean)");
  w.write("const real scale = 1 / sqrt(squares / (real)$length + $epsilon);",
          {{"length", length}, {"epsilon", real_literal(w.input(0).dtype, op.epsilon)}});
  rows.store(formatted("(element - mean) * scale{}{}", w.node().input(1) ? " * vector1[e]" : "",
                       w.node().input(2) ? " + vector2[e]" : ""));
}

void write_softmax(Writer& w) {
  const Softmax& op = w.op<Softmax>();
  Rows rows(w, op.axis);
  rows.fold("top", lowest_value(w.input(0).dtype), ScalarFunction::kMaximum, "element");
  if (!op.log) {
    rows.fold("sum", "0", ScalarFunction::kAdd, "exp(element - top)");
    w.write("const real scale = 1 / sum;");
    return rows.store("exp(element - top) * scale");
  }
  // The largest elements weigh 1 and are counted apart, so that a sum just over 1 keeps its digits.
  rows.fold("rest", "0", ScalarFunction::kAdd, "element - top == 0 ? 0 : exp(element - top)");
  rows.fold("ones", "0", ScalarFunction::kAdd, "element - top == 0 ? 1 : 0");
  w.write("const real shift = log1p(rest + (ones - 1));");
  rows.store("element - top - shift");
}

}  // namespace

void add_normalization_kernels(GeneratorTable& table) {
  table.push_back({kOpId<Norm>, write_norm});
  table.push_back({kOpId<Softmax>, write_softmax});
}

}  // namespace azl::gpu
