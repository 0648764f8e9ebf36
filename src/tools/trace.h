// Records what runs and for how long, and writes that as a Chrome trace in the form of ONNX
// Runtime's profiles.
#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <unordered_map>
#include <vector>

#include "runtime/observer.h"

namespace azl::tools {

struct TracedOperand {
  DType dtype = DType::kUndefined;  // Undefined if it is omitted or is not a tensor.
  Ints dims;
  int64_t count = 0;  // Of elements in memory: an axis that is broadcast counts once.
  bool is_constant = false;

  bool operator==(const TracedOperand&) const = default;
};

// One kernel, on operands of one set of shapes.
struct TracedKernel {
  std::string_view op_name;
  OpRef op;  // May be null.
  Origin origin;
  std::string provider;
  std::vector<TracedOperand> inputs;
  std::vector<TracedOperand> outputs;
  bool runs_others = false;  // It stands for a subgraph, or for another provider's part.

  // Those of the first ONNX node that it came from.
  std::string name() const;
  std::string op_type() const;
};

// Times are in nanoseconds from the start of the trace.
struct TraceEvent {
  int kernel = -1;  // Its position among the kernels, or -1 for a span.
  std::string span;
  int64_t start = 0;
  int64_t duration = 0;
  int64_t own_duration = 0;  // Without the kernels that it ran.
  int depth = 0;             // How many kernels it ran inside.
  int thread = 0;
};

// May be used from many threads at once. It keeps the first million events.
class Trace {
 public:
  // The observer of one run, which also records that run as the span "model_run".
  class Run final : public RunObserver {
   public:
    explicit Run(Trace& trace) : trace_(&trace), start_(trace.now()) {}
    Run(const Run&) = delete;
    Run& operator=(const Run&) = delete;
    ~Run() override;

    void kernel_begins(const Step& step) override;
    void kernel_ends(const Schedule& schedule, const Step& step, const TensorView* views) override;

   private:
    struct Open {
      int64_t start;
      int64_t inner_time;
      std::string_view provider;
      bool is_part;  // Of another provider, whose kernels are those inside it.
    };

    Trace* trace_;
    int64_t start_;
    std::vector<Open> open_;
  };

  int64_t now() const;

  // A span from `start` until now. ONNX Runtime has "model_loading_uri", "model_loading_array" and
  // "session_initialization".
  void add_span(std::string name, int64_t start);

  // A JSON array of events, which chrome://tracing and Perfetto open.
  std::string chrome_json() const;

  // These two need every run to have ended. Events are in the order in which they ended.
  const std::vector<TracedKernel>& kernels() const { return kernels_; }
  const std::vector<TraceEvent>& events() const { return events_; }

  bool is_full() const;

 private:
  void add(TraceEvent event);
  int position_of(const Step& step, TracedKernel kernel);

  std::chrono::steady_clock::time_point origin_ = std::chrono::steady_clock::now();
  mutable std::mutex mutex_;
  std::vector<TracedKernel> kernels_;
  std::unordered_multimap<uint64_t, int> kernels_by_hash_;
  std::vector<TraceEvent> events_;
  std::vector<std::thread::id> threads_;
};

}  // namespace azl::tools
