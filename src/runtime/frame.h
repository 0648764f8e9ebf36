// The state of one run of a schedule: sizes, views and memory. Frames are reused, so a run with the
// same input shapes as the frame's last one allocates and computes nothing but its results.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/schedule.h"

namespace azl {

class Frame {
 public:
  explicit Frame(const Schedule& schedule);

  // As Executable::run. After an exception the frame must be thrown away.
  bool run(std::span<const Datum> inputs, std::span<Datum> outputs, RunContext& run);

  int64_t size(int index) const { return registers_[index]; }

  // Owned if the value's memory can outlive the run, else borrowed.
  Datum datum(int slot) const;

  // Makes `datum` the value of a slot.
  void hold(int slot, Datum datum);

 private:
  bool bind_inputs();
  void lay_out();
  void place_in_arena();
  void run_steps(std::span<const Datum> offered, RunContext& run);
  void run_step(const Step& step, std::span<const Datum> offered, RunContext& run);
  void run_kernel(const Step& step, std::span<const Datum> offered, RunContext& run);
  void allocate(int slot, std::span<const Datum> offered, RunContext& run);
  void point_alias(const Step& step);
  void verify(const SizeCheck& check, bool at_entry) const;
  void set_shape(int slot);
  void show(int slot, const Datum& datum);
  const Datum& held(int slot) const;
  Datum result(int slot) const;

  const Schedule* schedule_;
  std::span<const Datum> inputs_;
  Ints registers_;
  Ints extents_;
  std::vector<TensorView> views_;
  std::vector<Datum> held_;
  size_t late_done_ = 0;

  bool laid_out_ = false;
  bool placed_ = false;
  Ints buffer_offsets_;
  int64_t arena_size_ = 0;
  int largest_slot_ = -1;
  std::unique_ptr<Buffer> arena_;
};

}  // namespace azl
