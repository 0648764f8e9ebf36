// The loop over the steps of a recurrent layer. Directions and parts of the batch are independent,
// so threads take them whole where there are enough. Otherwise the threads go through the steps in
// lockstep, each with its own blocks of units.
#include "ops/recurrent.h"

#include <algorithm>

#include "cpu/kernel_table.h"
#include "cpu/lockstep.h"
#include "cpu/ops/recurrent_cell.h"
#include "cpu/ops/recurrent_weights.h"

namespace azl::cpu {
namespace {

// Weights that are not constant are packed for a run with more rows of state than this in all.
constexpr int64_t kMostRowsUnpacked = 3;

// Fewer rows than this reread the weights too often to be worth a thread.
constexpr int64_t kLeastPartRows = 6;

// In multiply-adds: for a whole run, and for one thread in one step.
constexpr double kLeastParallelWork = 200'000;
constexpr double kLeastStepWork = 16'000;

constexpr int64_t kCacheLine = 64;

template <class T>
void prefetch(const T* data, int64_t count) {
  for (int64_t i = 0; i < count; i += kCacheLine / sizeof(T)) __builtin_prefetch(data + i);
}

int64_t length_of(const KernelCall& call, int64_t sequence) {
  if (!call.has_input(Recurrence::kLengths)) return call.output(0).dim(0);
  return call.input(Recurrence::kLengths).as<const int32_t>()[sequence];
}

struct Layer {
  const Recurrence& op;
  const RecurrentLayout& layout;
  const RecurrentWeights& weights;
};

// Some sequences going through a layer in one direction.
template <class T>
class Sweep {
 public:
  Sweep(const Layer& layer, const KernelCall& call, int direction, int64_t first, int64_t rows)
      : layer_(layer),
        call_(call),
        direction_(direction),
        first_(first),
        rows_(rows),
        cell_(layer.op, direction, operand(Recurrence::kPeepholes, direction * 3 * size_),
              operand(Recurrence::kResetBias, direction * size_)),
        area_(round_up(rows * size_, kCacheLine)),
        buffer_(area_ * (kProducts + layer.layout.gates) * sizeof(T)) {}

  void run(const Threads& threads) const {
    const bool has_cell = layer_.op.cell == Recurrence::Cell::kLstm;
    start(Recurrence::kInitialState, area(kEvenStates));
    if (has_cell) start(Recurrence::kInitialCell, area(kCells));
    const int phases = layer_.layout.phases;
    in_lockstep(threads, steps_ * phases, layer_.layout.blocks, [&](int64_t round, int64_t block) {
      run_block(round >> (phases - 1), {direction_, block, static_cast<int>(round & (phases - 1))});
    });
    std::copy_n(states_before(steps_), rows_ * size_, call_.output(1).as<T>() + state_offset());
    if (has_cell)
      std::copy_n(area(kCells), rows_ * size_, call_.output(2).as<T>() + state_offset());
  }

 private:
  // Steps read the states in one area and write those in the other.
  enum Area : uint8_t { kEvenStates, kOddStates, kResetStates, kCells, kProducts };

  T* area(int64_t index) const { return buffer_.as<T>() + index * area_; }
  T* states_before(int64_t count) const { return area(kEvenStates + count % 2); }
  int64_t state_offset() const { return (direction_ * batch_ + first_) * size_; }

  // Null for an omitted operand.
  const T* operand(Recurrence::Operand i, int64_t offset) const {
    return call_.has_input(i) ? call_.input(i).as<const T>() + offset : nullptr;
  }

  void start(Recurrence::Operand initial, T* states) const {
    for (int64_t row = 0; row < rows_; ++row) {
      const T* given = operand(initial, state_offset() + row * size_);
      const bool is_empty =
          call_.has_input(Recurrence::kLengths) && !length_of(call_, first_ + row);
      if (given != nullptr && !is_empty) {
        std::copy_n(given, size_, states + row * size_);
      } else {
        std::fill_n(states + row * size_, size_, T{0});
      }
    }
  }

  // One phase of one block, after `count` steps.
  void run_block(int64_t count, const WeightPart& part) const {
    const RecurrentLayout& layout = layer_.layout;
    const bool is_reverse =
        direction_ == 1 || layer_.op.direction == Recurrence::Direction::kReverse;
    const int64_t step = is_reverse ? steps_ - 1 - count : count;
    const UnitBlock units = layout.units(part.block);
    const int64_t gate_inputs = layout.gates * size_;
    const int64_t first_input =
        ((step * batch_ + first_) * layout.directions + direction_) * gate_inputs;
    const T* inputs = operand(Recurrence::kGateInputs, first_input + units.first);
    const T* left = part.phase == 0 ? states_before(count) : area(kResetStates);
    T* products = area(kProducts) + units.first * layout.gates * rows_;

    // Much of what a step touches was last written by another core.
    prefetch(left, size_);
    for (int gate = 0; gate < layout.gates; ++gate) prefetch(inputs + gate * size_, units.count);
    for (int64_t at = units.first; at < rows_ * size_; at += size_) {
      std::copy_n(states_before(count) + at, units.count, states_before(count + 1) + at);
    }
    layer_.weights.multiply(part, left, rows_, products);

    T* outputs =
        call_.output(0).as<T>() + step * layout.directions * batch_ * size_ + state_offset();
    for (int64_t row = 0; row < rows_; ++row) {
      const int64_t at = row * size_ + units.first;
      const kernels::GateOperands<T> operands{
          .units = units.count,
          .inputs = inputs + row * layout.directions * gate_inputs,
          .input_stride = size_,
          .products = products + row * layout.gates * units.count,
          .state = states_before(count + 1) + at,
          .cell = area(kCells) + at};
      if (part.phase + 1 < layout.phases) {
        cell_.reset(operands, area(kResetStates) + at);
      } else if (step < length_of(call_, first_ + row)) {
        cell_.advance(operands, units.first);
        std::copy_n(operands.state, units.count, outputs + at);
      } else {
        std::fill_n(outputs + at, units.count, T{0});
      }
    }
  }

  const Layer& layer_;
  const KernelCall& call_;
  const int64_t steps_ = call_.output(0).dim(0);
  const int64_t batch_ = call_.output(0).dim(2);
  const int64_t size_ = layer_.layout.size;
  int direction_;
  int64_t first_;
  int64_t rows_;
  RecurrentCell<T> cell_;
  int64_t area_;
  Scratch buffer_;
};

void check_lengths(const KernelCall& call) {
  const int64_t steps = call.output(0).dim(0);
  for (int64_t sequence = 0; sequence < call.output(0).dim(2); ++sequence) {
    const int64_t length = length_of(call, sequence);
    if (length < 0 || length > steps) {
      fail("sequence_lens has {}, but there are {} steps", length, steps);
    }
  }
}

void run_layer(const Layer& layer, const KernelCall& call) {
  check_lengths(call);
  const RecurrentLayout& layout = layer.layout;
  const int64_t batch = call.output(0).dim(2);
  const double gates = static_cast<double>(layout.gates * layout.size);
  const bool is_large = static_cast<double>(call.output(0).count) * gates >= kLeastParallelWork;
  const int threads = is_large ? call.threads().count() : 1;
  const double step_work = static_cast<double>(batch * layout.size) * gates;
  const int64_t seats = static_cast<int64_t>(
      std::clamp(step_work / kLeastStepWork, 1.0, static_cast<double>(threads)));
  const int64_t parts =
      std::max<int64_t>(std::min<int64_t>(batch / kLeastPartRows, threads / layout.directions), 1);
  const int64_t sweeps = parts * layout.directions;
  const bool by_sweeps = sweeps >= std::min(seats, layout.blocks);

  Threads(by_sweeps ? threads : 1).for_each(sweeps, [&](int64_t sweep) {
    const int direction = static_cast<int>(sweep / parts);
    const int64_t first = batch * (sweep % parts) / parts;
    const int64_t rows = batch * (sweep % parts + 1) / parts - first;
    const Threads team(by_sweeps ? 1 : static_cast<int>(seats));
    if (call.output().dtype == DType::kFloat32) {
      Sweep<float>(layer, call, direction, first, rows).run(team);
    } else {
      Sweep<double>(layer, call, direction, first, rows).run(team);
    }
  });
}

KernelPointer make_with_constant_weights(KernelSetup& setup) {
  const Recurrence& op = setup.op<Recurrence>();
  const RecurrentLayout layout(op, setup.node().input(Recurrence::kWeights).dim(1).value());
  const std::string format =
      formatted("recurrent {} in {} phases", kernels::PackedMatrix::format(), layout.phases);
  const RecurrentWeights weights(layout, setup.pack({Recurrence::kWeights}, format, [&] {
    const ConstantOperand source = setup.constant(Recurrence::kWeights);
    return RecurrentWeights::pack(layout, source.view(), source.base.storage().get(),
                                  setup.threads());
  }));
  return make_kernel(
      [op, layout, weights](const KernelCall& call) { run_layer({op, layout, weights}, call); });
}

KernelPointer make_recurrence(KernelSetup& setup) {
  if (setup.node().input(Recurrence::kWeights).is_constant())
    return make_with_constant_weights(setup);
  return make_kernel([op = setup.op<Recurrence>()](const KernelCall& call) {
    const TensorView& weights = call.input(Recurrence::kWeights);
    const RecurrentLayout layout(op, weights.dim(1));
    const int64_t rows = call.output(0).dim(0) * call.output(0).dim(2);
    if (weights.dtype == DType::kFloat32 && rows <= kMostRowsUnpacked) {
      run_layer({op, layout, RecurrentWeights::in_place(layout, weights)}, call);
    } else {
      const Tensor packed = RecurrentWeights::pack(layout, weights, nullptr, call.threads());
      run_layer({op, layout, RecurrentWeights(layout, packed)}, call);
    }
  });
}

}  // namespace

void add_recurrent_kernels(KernelTable& table) {
  table.push_back({kOpId<Recurrence>, make_recurrence, 1U << Recurrence::kWeights});
}

}  // namespace azl::cpu
