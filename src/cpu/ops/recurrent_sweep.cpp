// Directions and parts of the batch are independent, so threads take them whole where there are
// enough. Otherwise the threads go through the steps in lockstep, each with its own blocks of
// units.
#include "cpu/ops/recurrent_sweep.h"

#include <algorithm>
#include <type_traits>

#include "cpu/lockstep.h"

namespace azl::cpu {
namespace {

// In multiply-adds: for a whole run, and for one thread in one step.
constexpr double kLeastParallelWork = 200'000;
constexpr double kLeastStepWork = 16'000;

// How far ahead of the gates their inputs are fetched.
constexpr int64_t kRowsAhead = 4;

const int32_t* lengths_of(const Layer& layer, const KernelCall& call) {
  const size_t i = layer.first_operand + Recurrence::kLengths;
  return call.has_input(i) ? call.input(i).as<const int32_t>() : nullptr;
}

}  // namespace

template <class T>
Sweep<T>::Sweep(const Layer& layer, const KernelCall& call, int direction, int64_t first,
                int64_t rows)
    : layer_(layer),
      call_(call),
      lengths_(lengths_of(layer, call)),
      direction_(direction),
      first_(first),
      rows_(rows),
      cell_(layer.op, direction, operand(Recurrence::kPeepholes, direction * 3 * size_),
            operand(Recurrence::kResetBias, direction * size_)),
      area_(round_up(rows * size_, kCacheLine)),
      buffer_(area_ * (kProducts + layer.layout.gates) * sizeof(T)) {}

template <class T>
void Sweep<T>::run(int64_t begin, int64_t end, const T* gate_inputs, const Threads& threads) const {
  const bool has_cell = layer_.op.cell == Recurrence::Cell::kLstm;
  if (begin == 0) {
    start(Recurrence::kInitialState, area(kEvenStates));
    if (has_cell) start(Recurrence::kInitialCell, area(kCells));
  }
  in_lockstep(
      threads, (end - begin) * layer_.layout.phases, layer_.layout.blocks,
      [&](int64_t round, int64_t block) { prepare(turn_at(begin, gate_inputs, round, block)); },
      [&](int64_t round, int64_t block) { finish(turn_at(begin, gate_inputs, round, block)); });
  if (end < steps_) return;
  const auto give = [&](const T* states, const TensorView& result) {
    std::copy_n(states, rows_ * size_, result.as<T>() + state_offset());
  };
  give(states_before(steps_), output(1));
  if (has_cell) give(area(kCells), output(2));
}

template <class T>
const T* Sweep<T>::operand(Recurrence::Operand i, int64_t offset) const {
  const size_t position = layer_.first_operand + i;
  return call_.has_input(position) ? call_.input(position).as<const T>() + offset : nullptr;
}

template <class T>
void Sweep<T>::start(Recurrence::Operand initial, T* states) const {
  for (int64_t row = 0; row < rows_; ++row) {
    const T* given = operand(initial, state_offset() + row * size_);
    const bool is_empty = lengths_ != nullptr && lengths_[first_ + row] == 0;
    if (given != nullptr && !is_empty) {
      std::copy_n(given, size_, states + row * size_);
    } else {
      std::fill_n(states + row * size_, size_, T{0});
    }
  }
}

template <class T>
typename Sweep<T>::Turn Sweep<T>::turn_at(int64_t begin, const T* gate_inputs, int64_t round,
                                          int64_t block) const {
  const RecurrentLayout& layout = layer_.layout;
  const int64_t count = begin + (round >> (layout.phases - 1));
  const auto phase = static_cast<int>(round & (layout.phases - 1));
  const bool is_reverse = direction_ == 1 || layer_.op.direction == Recurrence::Direction::kReverse;
  const int64_t step = is_reverse ? steps_ - 1 - count : count;
  const UnitBlock units = layout.units(block);
  const int64_t sequence = ((step - begin) * batch_ + first_) * layout.directions + direction_;
  return {.count = count,
          .step = step,
          .part = {direction_, block, phase},
          .units = units,
          .inputs = gate_inputs + sequence * layout.gates * size_ + units.first,
          .left = phase == 0 ? states_before(count) : area(kResetStates),
          .products = area(kProducts) + units.first * layout.gates * rows_};
}

template <class T>
const T* Sweep<T>::inputs_of(const Turn& turn, int64_t row) const {
  return turn.inputs + row * layer_.layout.directions * layer_.layout.gates * size_;
}

template <class T>
void Sweep<T>::prefetch_inputs(const Turn& turn, int64_t row) const {
  for (int gate = 0; gate < layer_.layout.gates && row < rows_; ++gate) {
    prefetch(inputs_of(turn, row) + gate * size_, turn.units.count);
  }
}

template <class T>
void Sweep<T>::prepare(const Turn& turn) const {
  for (int64_t row = 0; row < kRowsAhead; ++row) prefetch_inputs(turn, row);
  if constexpr (std::is_same_v<T, float>) {
    if (multiplies_in_halves()) {
      layer_.weights.multiply_own_units(turn.part, turn.left, turn.products);
    }
  }
}

template <class T>
void Sweep<T>::multiply(const Turn& turn) const {
  if constexpr (std::is_same_v<T, float>) {
    if (multiplies_in_halves()) {
      return layer_.weights.add_other_units(turn.part, turn.left, turn.products);
    }
  }
  layer_.weights.multiply(turn.part, turn.left, rows_, turn.products);
}

template <class T>
void Sweep<T>::finish(const Turn& turn) const {
  const RecurrentLayout& layout = layer_.layout;
  const auto& [count, step, part, units, inputs, left, products] = turn;
  prefetch(left, std::min(rows_, kRowsAhead) * size_);
  for (int64_t at = units.first; at < rows_ * size_; at += size_) {
    std::copy_n(states_before(count) + at, units.count, states_before(count + 1) + at);
  }
  multiply(turn);

  const TensorView& all_states = output(0);
  T* outputs = all_states.as<T>() + step * layout.directions * batch_ * size_ + state_offset();
  for (int64_t row = 0; row < rows_; ++row) {
    prefetch_inputs(turn, row + kRowsAhead);
    const int64_t at = row * size_ + units.first;
    const kernels::GateOperands<T> operands{.units = units.count,
                                            .inputs = inputs_of(turn, row),
                                            .input_stride = size_,
                                            .products = products + row * layout.gates * units.count,
                                            .state = states_before(count + 1) + at,
                                            .cell = area(kCells) + at};
    if (part.phase + 1 < layout.phases) {
      cell_.reset(operands, area(kResetStates) + at);
    } else if (lengths_ == nullptr || step < lengths_[first_ + row]) {
      cell_.advance(operands, units.first);
      std::copy_n(operands.state, units.count, outputs + at);
    } else {
      std::fill_n(outputs + at, units.count, T{0});
    }
  }
}

template class Sweep<float>;

Layer pack_layer(KernelSetup& setup, const Recurrence& op, size_t first_operand,
                 size_t first_output) {
  const auto operand = static_cast<int64_t>(first_operand + Recurrence::kWeights);
  const RecurrentLayout layout(op, setup.node().input(operand).dim(1).value());
  const std::string format =
      formatted("recurrent {} in {} phases", kernels::PackedMatrix::format(), layout.phases);
  const Tensor packed = setup.pack({operand}, format, [&] {
    const ConstantOperand source = setup.constant(operand);
    return RecurrentWeights::pack(layout, source.view(), source.base.storage().get(),
                                  setup.threads());
  });
  return {op, layout, RecurrentWeights(layout, packed), first_operand, first_output};
}

void check_lengths(const Layer& layer, const KernelCall& call) {
  const TensorView& states = call.output(layer.first_output);
  const int32_t* lengths = lengths_of(layer, call);
  if (lengths == nullptr) return;
  for (const int32_t length : std::span(lengths, states.dim(2))) {
    if (length < 0 || length > states.dim(0)) {
      fail("sequence_lens has {}, but there are {} steps", length, states.dim(0));
    }
  }
}

void run_layer(const Layer& layer, const KernelCall& call, const void* gate_inputs) {
  check_lengths(layer, call);
  const RecurrentLayout& layout = layer.layout;
  const TensorView& states = call.output(layer.first_output);
  const int64_t steps = states.dim(0);
  const int64_t batch = states.dim(2);
  const auto gates = static_cast<double>(layout.gates * layout.size);
  const bool is_large = static_cast<double>(states.count) * gates >= kLeastParallelWork;
  const int threads = is_large ? call.threads().count() : 1;
  const double step_work = static_cast<double>(batch * layout.size) * gates;
  const auto seats = static_cast<int64_t>(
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
    if (states.dtype == DType::kFloat32) {
      Sweep<float>(layer, call, direction, first, rows)
          .run(0, steps, static_cast<const float*>(gate_inputs), team);
    } else {
      Sweep<double>(layer, call, direction, first, rows)
          .run(0, steps, static_cast<const double*>(gate_inputs), team);
    }
  });
}

}  // namespace azl::cpu
