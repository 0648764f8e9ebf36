// A group runs one direction of one sequence through all its steps, so a layer is one launch. The
// state lies in shared memory, and each thread makes every gate of its own units, reading the
// weights along their rows together with its neighbours.
#include "ops/recurrent.h"

#include <cmath>

#include "gpu/generator/generator.h"
#include "gpu/generator/writer.h"

namespace azl::gpu {
namespace {

using enum Recurrence::Operand;
using Cell = Recurrence::Cell;

// Of the state's size: the state, the next one, and the cell or the reset state.
constexpr int64_t kSharedArrays = 3;

std::string_view function_row(GateFunction::Kind kind) {
  using enum GateFunction::Kind;
  // clang-format off
  switch (kind) {
    case kSigmoid:         return "1 / (1 + exp(-$x))";
    case kTanh:            return "tanh($x)";
    case kRelu:            return "$x < 0 ? 0 : $x";
    case kAffine:          return "$alpha * $x + $beta";
    case kLeakyRelu:       return "$x < 0 ? $alpha * $x : $x";
    case kThresholdedRelu: return "$x < $alpha ? 0 : $x";
    case kScaledTanh:      return "$alpha * tanh($beta * $x)";
    case kHardSigmoid:     return "CLAMPED($alpha * $x + $beta, 0, 1)";
    case kElu:             return "$x < 0 ? $alpha * expm1($x) : $x";
    case kSoftsign:        return "$x / (1 + fabs($x))";
    default:               return "GREATER($x, 0) + log1p(exp(-fabs($x)))";
  }
  // clang-format on
}

class RecurrenceWriter {
 public:
  explicit RecurrenceWriter(Writer& w)
      : w_(&w),
        op_(&w.op<Recurrence>()),
        dtype_(w.output().dtype),
        units_(w.input(kWeights).shape[1].value()) {}

  void write() {
    begin();
    w_->write(
        R"(
      for (index_t step = 0; step < length; ++step) {
        const index_t time = $is_reversed ? length - 1 - step : step;
        BARRIER();)",
        {{"is_reversed", op_->direction == Recurrence::Direction::kReverse ? "1" : "direction"}});
    if (op_->cell == Cell::kGru && !op_->linear_before_reset) write_reset_state();
    open_units();
    const Text next = op_->cell == Cell::kLstm  ? lstm_state()
                      : op_->cell == Cell::kGru ? gru_state()
                                                : gate(0, product(0, "state"), 0);
    w_->write("next[unit] = $next;", {{"next", next}});
    store_step("time", "next[unit]");
    w_->write("}\nBARRIER();");
    open_units();
    w_->write("state[unit] = next[unit];\n}\n}");
    write_ends();
  }

 private:
  void open_units() const {
    w_->write(formatted("for (int unit = THREAD; unit < {}; unit += {}) {{", units_,
                        w_->device().group_size));
  }

  Text element(size_t operand, const Texts& at) const {
    if (!w_->node().input(operand)) return "0";
    return w_->read(w_->input(operand), w_->offset_at(at, w_->input(operand)));
  }

  void store_step(const Text& time, const Text& value) const {
    w_->assign(w_->output(), w_->offset_at({time, "direction", "batch", "unit"}, w_->output()),
               value);
  }

  void begin() const {
    const Shape shape = w_->output().shape;
    const Text type = arithmetic_type(dtype_);
    w_->begin(w_->device().group_size, shape[1] * shape[2]);
    for (const char* name : {"state", "next", "cell"})
      w_->share(type, formatted("{}[{}]", name, units_));
    w_->write(R"(
      typedef $T real;
      const index_t direction = GROUP % $directions, batch = GROUP / $directions, steps = $steps;)",
              {{"T", type}, {"directions", w_->size(shape[1])}, {"steps", w_->argument(shape[0])}});
    write_length();
    open_units();
    w_->write("state[unit] = $state;\ncell[unit] = $cell;\n}",
              {{"state", element(kInitialState, {"direction", "batch", "unit"})},
               {"cell", element(kInitialCell, {"direction", "batch", "unit"})}});
  }

  void write_length() const {
    if (!w_->node().input(kLengths)) return w_->write("const index_t length = steps;");
    w_->allow_faults([](int64_t length, const Operands& operands) {
      return formatted("sequence_lens has {}, but there are {} steps", length,
                       operands.inputs[kGateInputs].dim(0));
    });
    w_->write(R"(
      const index_t given = $given, length = CLAMPED(given, 0, steps);
      if (length != given) REPORT(given))",
              {{"given", element(kLengths, {"batch"})}});
  }

  // The unit's column of one gate's weights, times a shared array.
  Text product(int gate, const Text& vector) const {
    const Text name = formatted("product{}", gate);
    w_->write(
        R"(
      real $name = 0;
      for (int k = 0; k < $units; ++k) $name = fma($vector[k], $weight, $name);)",
        {{"name", name},
         {"units", std::to_string(units_)},
         {"vector", vector},
         {"weight", element(kWeights, {"direction", "k", formatted("{} + unit", gate * units_)})}});
    return name;
  }

  Text activated(int function, const Text& x) const {
    const auto in_direction = [&](int direction) {
      const GateFunction& row = op_->functions[direction * op_->function_count() + function];
      return filled(function_row(row.kind), {{"x", x},
                                             {"alpha", real_literal(dtype_, row.alpha)},
                                             {"beta", real_literal(dtype_, row.beta)}});
    };
    const Text first = in_direction(0);
    const Text last = in_direction(op_->direction_count() - 1);
    return w_->let(first == last ? first : formatted("direction == 0 ? ({}) : ({})", first, last),
                   "real");
  }

  Text gate(int index, const Text& addend, int function) const {
    const Text column =
        formatted("(direction * {} + {}) * {} + unit", op_->gate_count(), index, units_);
    const Text sum = w_->let(
        formatted("{} + {}", addend, element(kGateInputs, {"time", "batch", column})), "real");
    if (std::isinf(op_->clip)) return activated(function, sum);
    const Text clip = real_literal(dtype_, op_->clip);
    return activated(function, w_->let(formatted("CLAMPED({0}, -{1}, {1})", sum, clip), "real"));
  }

  Text lstm_state() const {
    const auto peeping_gate = [&](int index) {
      const Text sum = product(index, "state");
      if (!w_->node().input(kPeepholes)) return gate(index, sum, 0);
      const Text weight =
          element(kPeepholes, {"direction", formatted("{} + unit", index * units_)});
      return gate(index, formatted("{} + {} * cell[unit]", sum, weight), 0);
    };
    const Text input = peeping_gate(0);
    const Text kept = op_->input_forget ? formatted("(1 - {})", input) : peeping_gate(2);
    const Text candidate = gate(3, product(3, "state"), 1);
    w_->write(formatted("cell[unit] = {} * cell[unit] + {} * {};", kept, input, candidate));
    const Text output = peeping_gate(1);
    return formatted("{} * {}", output, activated(2, "cell[unit]"));
  }

  void write_reset_state() const {
    open_units();
    w_->write("cell[unit] = $reset * state[unit];\n}\nBARRIER();",
              {{"reset", gate(1, product(1, "state"), 0)}});
  }

  Text gru_state() const {
    const Text update = gate(0, product(0, "state"), 0);
    Text addend = product(2, op_->linear_before_reset ? "state" : "cell");
    if (op_->linear_before_reset) {
      addend = formatted("{} * ({} + {})", gate(1, product(1, "state"), 0), addend,
                         element(kResetBias, {"direction", "unit"}));
    }
    return formatted("(1 - {0}) * {1} + {0} * state[unit]", update, gate(2, addend, 1));
  }

  void write_ends() const {
    open_units();
    w_->write("for (index_t time = length; time < steps; ++time)");
    store_step("time", "0");
    for (size_t i = 1; i < w_->node().types().size(); ++i) {
      w_->assign(w_->output(i), w_->offset_at({"direction", "batch", "unit"}, w_->output(i)),
                 formatted("{}{}[unit]", w_->node().input(kLengths) ? "length == 0 ? 0 : " : "",
                           i == 1 ? "state" : "cell"));
    }
  }

  Writer* w_;
  const Recurrence* op_;
  DType dtype_;
  int64_t units_;
};

void write_recurrence(Writer& w) {
  RecurrenceWriter(w).write();
}

Refusal refuse_recurrence(const Node& node, const Capabilities& device) {
  const Dim& units = node.input(kWeights).dim(1);
  const int64_t most = device.shared_bytes / kSharedArrays / byte_size(node.output().dtype()) - 16;
  const bool fits = units.is_static() && units.value() > 0 && units.value() <= most;
  return fits ? Refusal() : "its state is too large, or of unknown size";
}

}  // namespace

void add_recurrent_kernels(GeneratorTable& table) {
  table.push_back({kOpId<Recurrence>, write_recurrence, refuse_recurrence});
}

}  // namespace azl::gpu
