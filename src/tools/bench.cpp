// The "bench" tool: how long a model takes to load and to run, and how much memory it needs.

#include <algorithm>
#include <numeric>

#include "base/cpu.h"
#include "kernels/dispatch.h"
#include "tools/request.h"
#include "tools/stopwatch.h"

namespace azl::tools {
namespace {

// Bounds the memory of the samples, which would otherwise show in the peak.
constexpr int64_t kMostTimedRuns = 100'000;
constexpr double kMillisecondsBetweenEvents = 250;

double timed_run(const Session& session, std::span<const Datum> feeds) {
  std::vector<Datum> results(session.outputs().size());
  const Stopwatch watch;
  session.run(feeds, results);
  return watch.milliseconds();
}

// `runs` of them, or if that is 0 as many as fit in `seconds`, and at least one.
std::vector<double> timed_runs(const Session& session, std::span<const Datum> feeds, int64_t runs,
                               double seconds, Progress progress) {
  std::vector<double> times;
  const Stopwatch total;
  double next_event = kMillisecondsBetweenEvents;
  while (std::ssize(times) < (runs > 0 ? runs : kMostTimedRuns)) {
    times.push_back(timed_run(session, feeds));
    const double elapsed = total.milliseconds();
    if (runs == 0 && elapsed >= 1000 * seconds) break;
    if (elapsed < next_event) continue;
    progress({{"runs", times.size()}});
    next_event = elapsed + kMillisecondsBetweenEvents;
  }
  return times;
}

// Percentiles are by nearest rank.
Json summarize(std::vector<double> times) {
  std::ranges::sort(times);
  const int64_t count = std::ssize(times);
  const auto percentile = [&](int64_t percent) {
    return times[ceil_div(percent * count, 100) - 1];
  };
  return {{"min", times.front()},
          {"p50", percentile(50)},
          {"p90", percentile(90)},
          {"p99", percentile(99)},
          {"max", times.back()},
          {"mean", std::accumulate(times.begin(), times.end(), 0.0) / static_cast<double>(count)}};
}

}  // namespace

Json bench_model(const Json& request, Progress progress) {
  const SessionOptions options = requested_options(request);
  const auto runs = request.value<int64_t>("runs", 0);
  const auto warmup = request.value<int64_t>("warmup", 2);
  const double seconds = request.value("seconds", 3.0);
  if (runs < 0 || warmup < 0 || seconds < 0) {
    fail(ErrorCode::kInvalidArgument, "runs, warmup and seconds cannot be negative");
  }

  const Stopwatch loading;
  const Session session(requested_model(request), options);
  const double load_time = loading.milliseconds();

  const std::vector<Datum> feeds = complete_feeds(request, session);
  const Json inputs = describe_feeds(session, feeds);
  progress({{"inputs", inputs}});
  const double first_time = timed_run(session, feeds);
  if (warmup > 0) timed_runs(session, feeds, warmup, 0, progress);
  std::vector<double> times = timed_runs(session, feeds, runs, seconds, progress);

  return {{"inputs", inputs},
          {"providers", session.providers()},
          {"instruction_set", to_string(kernels::active_isa())},
          {"threads", Threads(options.threads).count()},
          {"load_ms", load_time},
          {"first_run_ms", first_time},
          {"runs", times.size()},
          {"latency_ms", summarize(std::move(times))},
          {"peak_memory_bytes", peak_memory()}};
}

}  // namespace azl::tools
