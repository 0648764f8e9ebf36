// The code makes trips for as long as no size changes and the stacks have room. It also returns
// every few milliseconds, so that the run can be cancelled.
#include "jit/loops/kernel.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <limits>

#include "jit/loops/trips.h"
#include "jit/loops/variance.h"
#include "ops/control_flow.h"
#include "shape/analysis.h"

namespace azl::jit {
namespace {

using Array = LoopProgram::Array;
using Clock = std::chrono::steady_clock;

constexpr auto kShortCall = std::chrono::milliseconds(2);
constexpr int64_t kCallGrowth = 8;
constexpr int64_t kFirstStackRows = 16;

int64_t single_integer(const TensorView& view) {
  int64_t value = 0;
  convert(view.dtype, view.data, DType::kInt64, &value, 1);
  return value;
}

// Makes at least one trip.
class LoopRun {
 public:
  LoopRun(const LoopProgram& program, const KernelCall& call, int64_t trips)
      : program_(program),
        call_(call),
        trips_(trips),
        state_{program.frame, program.sizes.initial_registers()},
        stacks_(program.slices.size()) {
    frame_[kConditionSlot] = 1;
    for (size_t i = kFirstState; i < call.input_count(); ++i) {
      frame_[program.input_slots[i]] = to_slot(call.input(i).data);
    }
  }

  void run_to_end() {
    do {
      run_while_sizes_hold();
    } while (goes_on(trips_));
    for (size_t i = 0; i < states_.size(); ++i) call_.set_output(i, states_[i]);
    for (size_t i = 0; i < stacks_.size(); ++i) {
      Ints dims = stacks_[i].dims();
      dims[0] = trip();
      call_.set_output(states_.size() + i, Tensor(stacks_[i].dtype(), std::move(dims),
                                                  stacks_[i].data(), stacks_[i].storage()));
    }
  }

 private:
  int64_t trip() const { return frame_[kTripSlot]; }

  bool goes_on(int64_t limit) const {
    return trip() < limit && (!program_.heeds_condition || frame_[kConditionSlot] != 0);
  }

  IntSpan input_dims(size_t input) const {
    const size_t state = input - kFirstState;
    return state < states_.size() ? states_[state].dims() : call_.input(input).dims;
  }

  Ints values_of(const LoopProgram::Registers& registers) const {
    Ints values;
    values.reserve(registers.size() + 1);
    for (const int index : registers) values.push_back(registers_[index]);
    return values;
  }

  void run_while_sizes_hold() {
    bind_sizes();
    const Tensor temporaries = allocate_temporaries();
    packed_.assign(program_.products.size(), {});
    std::vector<Tensor> buffers;
    bool keeps_sizes = true;
    for (size_t i = 0; i < program_.next_states.size(); ++i) {
      const Array& next = program_.next_states[i];
      for (const int slot : {next.slot, program_.state_slots[i].spare}) {
        buffers.push_back(call_.run().allocate(next.dtype, values_of(next.dims)));
        frame_[slot] = to_slot(buffers.back().data());
      }
      keeps_sizes &= std::ranges::equal(buffers.back().dims(), input_dims(kFirstState + i));
    }
    check_slices();
    run_stretches(keeps_sizes ? trips_ : trip() + 1);

    states_.resize(program_.next_states.size());
    for (size_t i = 0; i < states_.size(); ++i) {
      const bool is_first =
          frame_[program_.state_slots[i].current] == to_slot(buffers[2 * i].data());
      states_[i] = buffers[2 * i + (is_first ? 0 : 1)];
    }
  }

  void bind_sizes() {
    for (const LoopProgram::Symbol& symbol : program_.symbols) {
      registers_[symbol.value] = input_dims(symbol.input)[symbol.axis];
    }
    evaluate_sizes(program_, state_);
    const auto value_of = [&](const Dim& symbol) -> std::optional<Dim> {
      const std::optional<int> index = program_.sizes.find(symbol);
      return index ? std::optional<Dim>(registers_[*index]) : std::nullopt;
    };
    for (const LoopProgram::SizeCheck& check : program_.checks) {
      if (registers_[check.left] == registers_[check.right]) continue;
      blame(check.origin, check.message.text([&](const Dim& size) {
        return substitute(size, value_of).value_or(size);
      }));
    }
  }

  Tensor allocate_temporaries() {
    int64_t total = 0;
    for (const Array& array : program_.temporaries) {
      const int64_t bytes = byte_size(array.dtype, element_count(values_of(array.dims)));
      frame_[array.slot] = total;
      total =
          checked_add(total, checked_multiply(ceil_div(bytes, kMemoryAlignment), kMemoryAlignment));
    }
    Tensor memory = call_.run().allocate(DType::kUint8, {total});
    for (const Array& array : program_.temporaries) {
      frame_[array.slot] += to_slot(memory.data());
      const Ints elements = values_of(array.elements);
      convert(DType::kInt64, elements.data(), array.dtype, from_slot(frame_[array.slot]),
              std::ssize(elements));
    }
    return memory;
  }

  void check_slices() const {
    for (size_t i = 0; trip() > 0 && i < stacks_.size(); ++i) {
      const IntSpan earlier = IntSpan(stacks_[i].dims()).subspan(1);
      const Ints dims = values_of(program_.slices[i].dims);
      if (std::ranges::equal(dims, earlier)) continue;
      fail("iteration {} gives {} to stack on {}", trip(), type_text(stacks_[i].dtype(), dims),
           type_text(stacks_[i].dtype(), earlier));
    }
  }

  void grow_stacks() {
    const int64_t wanted =
        program_.is_counted ? trips_ : std::max(2 * stack_rows_, kFirstStackRows);
    stack_rows_ = std::min(wanted, trips_);
    for (size_t i = 0; i < stacks_.size(); ++i) {
      const Array& slice = program_.slices[i];
      Ints dims = values_of(slice.dims);
      dims.insert(dims.begin(), stack_rows_);
      Tensor larger = call_.run().allocate(slice.dtype, std::move(dims));
      const int64_t filled = trip() > 0 ? stacks_[i].byte_size() : 0;
      if (filled > 0) std::memcpy(larger.data(), stacks_[i].data(), filled);
      frame_[slice.slot] = to_slot(larger.data()) + filled;
      stacks_[i] = std::move(larger);
    }
  }

  void run_stretches(int64_t limit) {
    frame_[kIsPreparedSlot] = 0;
    int64_t stretch = 1;
    do {
      call_.run().poll();
      if (trip() == stack_rows_) grow_stacks();
      frame_[kLimitSlot] = trip() + std::min(stretch, std::min(limit, stack_rows_) - trip());
      const bool is_whole_stretch = frame_[kLimitSlot] - trip() == stretch;
      const Clock::time_point start = Clock::now();
      make_trips(program_, state_, packed_, call_.threads());
      frame_[kIsPreparedSlot] = 1;
      if (is_whole_stretch && Clock::now() - start < kShortCall) stretch *= kCallGrowth;
    } while (goes_on(limit));
  }

  const LoopProgram& program_;
  const KernelCall& call_;
  int64_t trips_;
  LoopState state_;
  Ints& frame_ = state_.frame;
  Ints& registers_ = state_.registers;
  std::vector<Tensor> states_;  // Empty before the first trip.
  std::vector<Tensor> stacks_;
  int64_t stack_rows_ = 0;
  std::vector<LoopProduct::Packed> packed_;
};

class LoopKernel final : public Kernel {
 public:
  LoopKernel(KernelSetup& setup, const LoopPlan& plan, const CodeStore::Result& code)
      : program_(setup.node(), plan, code, setup.context()),
        empty_stacks_(setup.op<Loop>().empty_stacks) {}

  bool makes_outputs() const override { return true; }

  void run(const KernelCall& call) const override {
    const int64_t trips =
        call.has_input(0) ? single_integer(call.input(0)) : std::numeric_limits<int64_t>::max();
    if (trips <= 0 || (call.has_input(1) && single_integer(call.input(1)) == 0)) {
      return make_no_trip(call);
    }
    LoopRun(program_, call, trips).run_to_end();
  }

 private:
  void make_no_trip(const KernelCall& call) const {
    size_t output = 0;
    for (; output < program_.next_states.size(); ++output) {
      call.set_output(output, call.input_datum(kFirstState + output));
    }
    size_t parameter = 0;
    for (const Type& stack : empty_stacks_) {
      Ints dims(stack.rank());
      for (int64_t& size : dims) size = call.parameter(parameter++);
      call.set_output(output++, Tensor(stack.dtype, std::move(dims)));
    }
  }

  LoopProgram program_;
  Types empty_stacks_;
};

}  // namespace

KernelPointer make_loop_kernel(KernelSetup& setup, const LoopPlan& plan,
                               const CodeStore::Result& code) {
  return std::make_unique<LoopKernel>(setup, plan, code);
}

}  // namespace azl::jit
