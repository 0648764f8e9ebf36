#include "jit/codegen/kernel.h"

#include <cstddef>

#include "jit/codegen/casts.h"
#include "jit/codegen/nest.h"

namespace azl::jit {
namespace {

constexpr Element kByte = integer_element(8);

class KernelWriter {
 public:
  explicit KernelWriter(Source& source) : source_(source), writer_(source) {}

  void write(const Plan& plan) {
    if (plan.loop) {
      writer_.when(compare("eq", read(kIsPreparedSlot), 0), [&] { write_steps(plan.steps); });
      writer_.statement("; loop");
      writer_.repeat([&] { return write_trip(*plan.loop); });
    } else {
      write_steps(plan.steps);
    }
    writer_.statement(formatted("ret {}", writer_.index(kDone)));
    writer_.finish("dso_local i64 @kernel(ptr %frame)");
  }

 private:
  Term read(int slot) { return writer_.load({kInt64}, writer_.slot_address(slot)); }
  void assign(int slot, const Term& value) { writer_.store(value, writer_.slot_address(slot)); }

  void write_steps(const std::vector<PlanStep>& steps) {
    for (const PlanStep& step : steps) {
      std::visit([&](const auto& one) { write_step(one); }, step);
    }
  }

  void write_host_step(size_t function, int number) {
    const Term status =
        writer_.call_host_for_status(function, {writer_.frame(), writer_.index(number)});
    writer_.return_if(status > kDone, status);
  }

  void write_step(const Nest& nest) {
    if (!nest.tiled_number) return write_nest(nest, source_, writer_);
    const Term is_tiled = writer_.size(prefers_tiles(nest));
    writer_.when(is_tiled > 0,
                 [&] { write_host_step(offsetof(Host, run_tiles), *nest.tiled_number); });
    writer_.when(is_tiled < 1, [&] { write_nest(nest, source_, writer_); });
  }

  void write_step(const HostProduct& product) {
    write_host_step(offsetof(Host, multiply), product.number);
  }

  void write_step(const Pick& pick) {
    const Term stored =
        writer_.load({stored_element(pick.index.dtype)}, address_of(pick.index, writer_));
    const Term index = converted("sext", stored, kInt64);
    const Term length = writer_.size(pick.length);
    const Term position = select(index < 0, index + length, index);
    assign(kBadIndexSlot, index);
    writer_.return_if(compare("uge", position, length), writer_.index(kFirstBadPick + pick.slot));
    assign(pick.slot,
           writer_.advanced(address_of(pick.data, writer_), stored_element(pick.data.dtype),
                            position * writer_.size(pick.stride)));
  }

  // Gives whether to go on.
  Term write_trip(const Repetition& loop) {
    write_steps(loop.steps);
    const Term condition = writer_.load({kByte}, address_of(loop.condition, writer_));
    assign(kConditionSlot, condition);
    for (const Repetition::State& state : loop.states) {
      const Term written = read(state.next);
      assign(state.current, written);
      assign(state.next, read(state.spare));
      assign(state.spare, written);
    }
    for (const Repetition::Stack& stack : loop.stacks) {
      assign(stack.slot, read(stack.slot) + writer_.size(stack.bytes));
    }
    const Term trip = read(kTripSlot) + 1;
    assign(kTripSlot, trip);
    const Term has_more = trip < read(kLimitSlot);
    return loop.heeds_condition ? has_more & compare("ne", condition, 0) : has_more;
  }

  Source& source_;
  Writer writer_;
};

}  // namespace

Source write_kernel(const Plan& plan, const Target& target) {
  Source source{.target = &target, .first_size_slot = plan.slot_count};
  KernelWriter(source).write(plan);
  return source;
}

}  // namespace azl::jit
