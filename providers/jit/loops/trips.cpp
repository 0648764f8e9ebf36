#include "jit/loops/trips.h"

#include <algorithm>

namespace azl::jit {
namespace {

// In elements: a stretch that repays waking the threads, and a share of one step that does.
constexpr int64_t kLeastStretchWork = 16 * 1024;
constexpr int64_t kStepTaskWork = 16 * 1024;

// Every band reads all the weights on every trip, which takes rows enough to hide if they lie
// beyond the second-level cache, and more if they may lie in memory.
constexpr int64_t kMostCachedWeights = 128 * 1024;
constexpr int64_t kMostSharedWeights = 1024 * 1024;
constexpr int64_t kRowsForSharedWeights = 8;
constexpr int64_t kRowsForAnyWeights = 24;

// Bands of many rows begin at multiples of this, so as to share no cache line.
constexpr int64_t kRowAlignment = 16;

class Trips final : public Invocation {
 public:
  Trips(const LoopProgram& program, LoopState& state, std::span<LoopProduct::Packed> packed,
        const Threads& threads)
      : Invocation(state.frame.data(), threads),
        program_(program),
        state_(state),
        packed_(packed),
        threads_(threads) {}

  void make() {
    Ints& frame = state_.frame;
    frame[program_.input_slots[0]] = to_slot(&frame[kTripSlot]);
    frame[program_.input_slots[1]] = to_slot(&frame[kConditionSlot]);
    const int64_t status = run(program_.code->entry());
    for (const LoopProgram::PickedAxis& pick : program_.picks) {
      if (status != kFirstBadPick + pick.slot) continue;
      blame(pick.origin, formatted("index {} is out of range for an axis of size {}",
                                   frame[kBadIndexSlot], state_.registers[pick.length]));
    }
  }

 private:
  void multiply(int64_t product) override {
    program_.products[product].run(
        {state_.frame.data(), state_.registers.data(), threads_, packed_[product]});
  }

  void run_tiles(int64_t nest) override {
    program_.tiled_nests[nest].run(state_.frame, state_.registers, threads_);
  }

  const LoopProgram& program_;
  LoopState& state_;
  std::span<LoopProduct::Packed> packed_;
  const Threads& threads_;
};

int64_t least_band_rows(int64_t weights) {
  if (weights <= kMostCachedWeights) return 1;
  return weights <= kMostSharedWeights ? kRowsForSharedWeights : kRowsForAnyWeights;
}

// 1 where the threads do better to share each step.
int64_t band_count(const LoopProgram::BandSizes& bands, const LoopState& state, int64_t threads) {
  const Ints& sizes = state.registers;
  if (std::ranges::any_of(bands.margins, [&](int margin) { return sizes[margin] < 0; })) return 1;
  const int64_t rows = sizes[bands.rows];
  const int64_t work = sizes[bands.work];
  const int64_t count =
      std::min({threads, rows / least_band_rows(sizes[bands.weights]), work / Bands::kLeastWork});
  const int64_t trips = state.frame[kLimitSlot] - state.frame[kTripSlot];
  if (count < 2 || trips < kLeastStretchWork / work) return 1;
  // Sharing each step gains about three quarters of what it might.
  const int64_t sharing_threads = std::min(threads, work / kStepTaskWork);
  return 4 * rows >= 3 * sharing_threads * ceil_div(rows, count) ? count : 1;
}

int64_t first_row(int64_t band, int64_t count, int64_t rows) {
  const int64_t row = rows * band / count;
  const bool is_aligned = band < count && rows / count >= 4 * kRowAlignment;
  return is_aligned ? row - row % kRowAlignment : row;
}

// Gives the frame that the band ends with.
Ints make_band_trips(const LoopProgram& program, LoopState state,
                     std::span<LoopProduct::Packed> packed, int64_t band, int64_t count) {
  const LoopProgram::BandSizes& bands = *program.bands;
  const int64_t rows = state.registers[bands.rows];
  const int64_t first = first_row(band, count, rows);
  state.registers[bands.first] = first;
  state.registers[bands.skipped] = rows - (first_row(band + 1, count, rows) - first);
  evaluate_sizes(program, state);

  std::vector<Tensor> memory;
  for (const LoopProgram::Array& array : bands.private_temporaries) {
    Ints dims;
    for (const int size : array.dims) dims.push_back(state.registers[size]);
    state.frame[array.slot] = to_slot(memory.emplace_back(array.dtype, std::move(dims)).data());
  }
  const Threads alone;
  Trips(program, state, packed, alone).make();
  return std::move(state.frame);
}

void copy_progress(const LoopProgram& program, const Ints& source, Ints& target) {
  for (const int slot : {kTripSlot, kConditionSlot}) target[slot] = source[slot];
  for (const Repetition::State& state : program.state_slots) {
    for (const int slot : {state.current, state.next, state.spare}) target[slot] = source[slot];
  }
  for (const LoopProgram::Array& slice : program.slices) target[slice.slot] = source[slice.slot];
}

}  // namespace

void evaluate_sizes(const LoopProgram& program, LoopState& state) {
  program.sizes.run_entry(state.registers.data());
  size_t slot = program.frame.size();
  state.frame.resize(slot + program.frame_sizes.size());
  for (const int size : program.frame_sizes) state.frame[slot++] = state.registers[size];
}

// The first trip does the work that all trips share, and packs the weights, so it is never banded.
void make_trips(const LoopProgram& program, LoopState& state, std::span<LoopProduct::Packed> packed,
                const Threads& threads) {
  const bool may_cut = program.bands && state.frame[kIsPreparedSlot] != 0;
  const int64_t count = may_cut ? band_count(*program.bands, state, threads.count()) : 1;
  if (count == 1) return Trips(program, state, packed, threads).make();
  std::vector<Ints> frames(count);
  threads.for_each(count, [&](int64_t band) {
    frames[band] = make_band_trips(program, state, packed, band, count);
  });
  copy_progress(program, frames.front(), state.frame);
}

void blame(const Origin& origin, std::string message) {
  Error error(ErrorCode::kRunFailed, std::move(message));
  error.locate(origin_text(origin));
  throw Error(std::move(error));
}

}  // namespace azl::jit
