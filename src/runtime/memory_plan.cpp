#include "runtime/memory_plan.h"

#include <algorithm>
#include <iterator>
#include <map>

#include "runtime/schedule.h"

namespace azl {
namespace {

using Home = Slot::Home;

// The stand-in for every input size when buffers are matched by size.
constexpr int64_t kTypicalSize = 96;

// A small value must not keep a much larger buffer from those that need it.
constexpr double kMostWaste = 8;

void find_lifetimes(Schedule& schedule) {
  std::vector<Slot>& slots = schedule.slots;
  for (Slot& slot : slots) slot.last_reader = slot.producer;
  for (size_t index = 0; index < schedule.steps.size(); ++index) {
    for (const int input : schedule.steps[index].inputs) {
      if (input >= 0) slots[slots[input].root].last_reader = static_cast<int>(index);
    }
  }
  for (size_t index = 0; index < schedule.outputs.size(); ++index) {
    Slot& root = slots[slots[schedule.outputs[index]].root];
    root.last_reader = static_cast<int>(schedule.steps.size());
    root.result = static_cast<int>(index);
  }
}

void choose_homes(Schedule& schedule) {
  for (size_t index = 0; index < schedule.slots.size(); ++index) {
    Slot& slot = schedule.slots[index];
    if (slot.home == Home::kConstant) continue;
    if (slot.home == Home::kArena && (slot.late || slot.result >= 0)) slot.home = Home::kHeap;
    if (slot.home != Home::kGiven && !slot.late) {
      schedule.entry_slots.push_back(static_cast<int>(index));
    }
    if (slot.producer < 0 || (slot.home != Home::kGiven && slot.home != Home::kHeap)) continue;
    schedule.held_slots.push_back(static_cast<int>(index));
    // Other values may refer to the characters of a string, so its holder stays.
    const bool may_hold_strings = slot.dtype == DType::kString || slot.dtype == DType::kUndefined;
    if (slot.result < 0 && !may_hold_strings) {
      schedule.steps[slot.last_reader].releases.push_back(static_cast<int>(index));
    }
  }
}

Ints typical_registers(const Schedule& schedule) {
  Ints registers = schedule.sizes.initial_registers();
  for (const Binding& binding : schedule.input_bindings) registers[binding.symbol] = kTypicalSize;
  try {
    schedule.sizes.run_entry(registers.data());
  } catch (const Error&) {
    return registers;  // An overflow leaves the later estimates at zero, which is only less tight.
  }
  return registers;
}

class BufferPool {
 public:
  // The best fit, and among equals the one freed last, which is the likeliest to be in a cache.
  int take(double size) {
    auto found = free_.lower_bound(size);
    if (found == free_.end() || found->first > size * kMostWaste) {
      found = found == free_.begin() ? free_.end() : std::prev(found);
    }
    if (found == free_.end()) {
      sizes_.push_back(size);
      return count() - 1;
    }
    const int buffer = found->second;
    free_.erase(found);
    sizes_[buffer] = std::max(sizes_[buffer], size);
    return buffer;
  }

  void give_back(int buffer) {
    free_.emplace_hint(free_.lower_bound(sizes_[buffer]), sizes_[buffer], buffer);
  }

  int count() const { return static_cast<int>(sizes_.size()); }

 private:
  std::vector<double> sizes_;
  std::multimap<double, int> free_;
};

// The operand whose buffer the first output of a step can take over, or null.
const Slot* overwritten_operand(const Schedule& schedule, int index) {
  const Step& step = schedule.steps[index];
  const Slot& output = schedule.slots[step.outputs[0]];
  for (const int input : step.inputs) {
    if (input < 0) continue;
    const Slot& slot = schedule.slots[input];
    bool is_free = slot.home == Home::kArena && slot.last_reader == index &&
                   slot.dims == output.dims && bit_width(slot.dtype) == bit_width(output.dtype);
    for (size_t i = 0; is_free && i < step.inputs.size(); ++i) {
      if (step.inputs[i] < 0 || schedule.slots[step.inputs[i]].root != input) continue;
      is_free = step.inputs[i] == input && step.kernel->may_overwrite(i);
    }
    if (is_free) return &slot;
  }
  return nullptr;
}

double typical_bits(const Slot& slot, const Ints& registers) {
  double bits = bit_width(slot.dtype);
  for (const int size : slot.dims) {
    bits *= static_cast<double>(std::clamp<int64_t>(registers[size], 1, 1 << 30));
  }
  return bits;
}

void share_buffers(Schedule& schedule) {
  const Ints registers = typical_registers(schedule);
  std::vector<std::vector<int>> freed_after(schedule.steps.size());
  BufferPool pool;
  for (int index = 0; index < std::ssize(schedule.steps); ++index) {
    const std::vector<int>& outputs = schedule.steps[index].outputs;
    for (const int output : outputs) {
      Slot& slot = schedule.slots[output];
      if (slot.home != Home::kArena) continue;
      const Slot* operand = output == outputs[0] ? overwritten_operand(schedule, index) : nullptr;
      slot.buffer = operand != nullptr ? operand->buffer : pool.take(typical_bits(slot, registers));
      if (operand != nullptr) std::erase(freed_after[index], slot.buffer);
      freed_after[slot.last_reader].push_back(slot.buffer);
    }
    for (const int buffer : freed_after[index]) pool.give_back(buffer);
  }
  schedule.buffer_count = pool.count();
}

}  // namespace

void plan_memory(Schedule& schedule) {
  find_lifetimes(schedule);
  choose_homes(schedule);
  share_buffers(schedule);
}

}  // namespace azl
