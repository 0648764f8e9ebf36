#include "runtime/program.h"

#include <array>
#include <atomic>

#include "runtime/frame.h"

namespace azl {
namespace {

// Idle frames. It takes no lock, so a fork in the middle of another thread's run is harmless.
class FramePool {
 public:
  FramePool() = default;
  FramePool(const FramePool&) = delete;
  FramePool& operator=(const FramePool&) = delete;

  ~FramePool() {
    for (const std::atomic<Frame*>& place : places_) delete place.load();
  }

  std::unique_ptr<Frame> take() {
    for (std::atomic<Frame*>& place : places_) {
      if (place.load(std::memory_order_relaxed) == nullptr) continue;
      if (Frame* frame = place.exchange(nullptr)) return std::unique_ptr<Frame>(frame);
    }
    return nullptr;
  }

  void give_back(std::unique_ptr<Frame> frame) {
    for (size_t i = 0; frame && i < places_.size(); ++i) {
      frame.reset(places_[i].exchange(frame.release()));
    }
  }

 private:
  std::array<std::atomic<Frame*>, 64> places_{};
};

class Program final : public Executable {
 public:
  explicit Program(Schedule schedule) : schedule_(std::move(schedule)) {}

  // A frame whose run fails is not reused.
  bool run(std::span<const Datum> inputs, std::span<Datum> outputs,
           RunContext& run) const override {
    std::unique_ptr<Frame> frame = frames_.take();
    if (!frame) frame = std::make_unique<Frame>(schedule_);
    const bool suited = frame->run(inputs, outputs, run);
    frames_.give_back(std::move(frame));
    return suited;
  }

 private:
  Schedule schedule_;
  mutable FramePool frames_;
};

}  // namespace

ExecutablePointer make_program(Schedule schedule) {
  return std::make_shared<Program>(std::move(schedule));
}

}  // namespace azl
