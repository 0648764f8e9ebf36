// The "profile" tool: where a run's time goes, and how near each kernel is to the machine's limit.

#include <algorithm>
#include <map>

#include "base/cpu.h"
#include "base/file.h"
#include "kernels/dispatch.h"
#include "session/loaded_model.h"
#include "session/plugins.h"
#include "tools/cost.h"
#include "tools/machine_limits.h"
#include "tools/plan.h"
#include "tools/profile_page.h"
#include "tools/stopwatch.h"

namespace azl::tools {
namespace {

constexpr double kMillisecond = 1e6;  // In the nanoseconds of a trace.

// The events of one run. The last is the span of the whole.
using RunEvents = std::span<const TraceEvent>;

// All the calls of one kernel in a run.
struct Row {
  int kernel = 0;
  int64_t calls = 0;
  double nanoseconds = 0;  // The median of the runs.
  Cost cost;               // Of one call.
};

void run_once(const Session& session, std::span<const Datum> feeds, RunObserver* observer) {
  std::vector<Datum> results(session.outputs().size());
  session.run(feeds, results, {.observer = observer});
}

// `runs` of them, or if that is 0 as many as fit in about a second.
void record(const Session& session, std::span<const Datum> feeds, int64_t runs, Trace& trace,
            Progress progress) {
  constexpr int64_t kFewestRuns = 3;
  constexpr int64_t kMostRuns = 50;
  const Stopwatch watch;
  for (int64_t done = 0; done < (runs > 0 ? runs : kMostRuns) && !trace.is_full(); ++done) {
    if (runs == 0 && done >= kFewestRuns && watch.milliseconds() > 1000) break;
    progress({{"runs", done}});
    Trace::Run observer(trace);
    run_once(session, feeds, &observer);
  }
}

std::vector<RunEvents> whole_runs(const Trace& trace) {
  std::vector<RunEvents> runs;
  const RunEvents events = trace.events();
  size_t first = 0;
  for (size_t i = 0; i < events.size(); ++i) {
    if (events[i].kernel >= 0) continue;
    runs.push_back(events.subspan(first, i + 1 - first));
    first = i + 1;
  }
  if (runs.empty()) fail(ErrorCode::kUnsupported, "a run has more kernels than a profile can hold");
  return runs;
}

RunEvents median_run(std::vector<RunEvents> runs) {
  std::ranges::sort(runs, {}, [](RunEvents run) { return run.back().duration; });
  return runs[(runs.size() - 1) / 2];
}

// The slowest first.
std::vector<Row> summarize(const Trace& trace, const std::vector<RunEvents>& runs) {
  std::vector<Ints> times(trace.kernels().size(), Ints(runs.size()));
  Ints calls(trace.kernels().size());
  for (size_t run = 0; run < runs.size(); ++run) {
    for (const TraceEvent& event : runs[run].first(runs[run].size() - 1)) {
      times[event.kernel][run] += event.own_duration;
      ++calls[event.kernel];
    }
  }
  std::vector<Row> rows;
  for (int kernel = 0; kernel < std::ssize(times); ++kernel) {
    std::ranges::sort(times[kernel]);
    const int64_t median = std::max<int64_t>(times[kernel][(runs.size() - 1) / 2], 1);
    rows.push_back({kernel, ceil_div(calls[kernel], std::ssize(runs)), static_cast<double>(median),
                    cost_of(trace.kernels()[kernel])});
  }
  std::ranges::stable_sort(rows, std::greater(), &Row::nanoseconds);
  return rows;
}

// Compares a kernel's time with the least that its arithmetic, or its data, could take.
class Roofline {
 public:
  Roofline(MachineLimits limits, const std::vector<Row>& rows) : limits_(std::move(limits)) {
    for (const Row& row : rows) weight_bytes_ += row.cost.weight_bytes;
  }

  // All the other weights pass through the caches between two uses of one.
  void judge(const Row& row, Json& description) const {
    const Cost& cost = row.cost;
    const int64_t tensor_bytes = cost.input_bytes + cost.output_bytes;
    const double computing =
        cost.operations / (cost.is_integer ? limits_.integer_operations : limits_.float_operations);
    const double moving = static_cast<double>(tensor_bytes) / limits_.bandwidth(tensor_bytes) +
                          static_cast<double>(cost.weight_bytes) / limits_.bandwidth(weight_bytes_);
    const double least = 1e9 * static_cast<double>(row.calls) * std::max(computing, moving);
    description["limit_share"] = least / row.nanoseconds;
    description["bound"] = computing > moving ? "compute" : "memory";
  }

  int64_t weight_bytes() const { return weight_bytes_; }

  Json describe() const {
    return {{"float32_gflops", limits_.float_operations / 1e9},
            {"int8_gflops", limits_.integer_operations / 1e9},
            {"cache_gbps", limits_.bandwidths.front().bytes / 1e9},
            {"memory_gbps", limits_.bandwidths.back().bytes / 1e9}};
  }

 private:
  MachineLimits limits_;
  int64_t weight_bytes_ = 0;
};

Json operand_texts(const std::vector<TracedOperand>& operands) {
  Json texts = Json::array();
  for (const TracedOperand& operand : operands) {
    if (operand.dtype != DType::kUndefined) texts.push_back(type_text(operand.dtype, operand.dims));
  }
  return texts;
}

Json describe_row(const Row& row, const TracedKernel& kernel, double total_nanoseconds) {
  const auto calls = static_cast<double>(row.calls);
  return {{"name", kernel.name()},
          {"op_type", kernel.op_type()},
          {"kernel", kernel.op_name},
          {"provider", kernel.provider},
          {"nodes", describe_origin(kernel.origin)},
          {"calls", row.calls},
          {"time_ms", row.nanoseconds / kMillisecond},
          {"time_share", row.nanoseconds / total_nanoseconds},
          {"gflops", calls * row.cost.operations / row.nanoseconds},
          {"gbps", calls * static_cast<double>(row.cost.bytes()) / row.nanoseconds},
          {"limit_share", nullptr},
          {"bound", nullptr},
          {"operations", row.cost.operations},
          {"is_integer", row.cost.is_integer},
          {"input_bytes", row.cost.input_bytes},
          {"output_bytes", row.cost.output_bytes},
          {"weight_bytes", row.cost.weight_bytes},
          {"inputs", operand_texts(kernel.inputs)},
          {"outputs", operand_texts(kernel.outputs)}};
}

Json totals_by_kernel(const std::vector<Row>& rows, const Trace& trace, double total_nanoseconds) {
  std::map<std::string_view, Row> by_name;
  for (const Row& row : rows) {
    Row& total =
        by_name.try_emplace(trace.kernels()[row.kernel].op_name, Row{row.kernel}).first->second;
    total.calls += row.calls;
    total.nanoseconds += row.nanoseconds;
  }
  std::vector<Row> sorted;
  for (const auto& entry : by_name) sorted.push_back(entry.second);
  std::ranges::stable_sort(sorted, std::greater(), &Row::nanoseconds);
  Json totals = Json::array();
  for (const Row& total : sorted) {
    totals.push_back({{"kernel", trace.kernels()[total.kernel].op_name},
                      {"calls", total.calls},
                      {"time_ms", total.nanoseconds / kMillisecond},
                      {"time_share", total.nanoseconds / total_nanoseconds}});
  }
  return totals;
}

void add_rows(const Session& session, const Trace& trace, const std::vector<Row>& rows,
              const Roofline& roofline, Json& report) {
  double total = 0;
  for (const Row& row : rows) total += row.nanoseconds;
  const bool has_device = session.loaded().pipeline.device() != nullptr;
  report["kernels"] = totals_by_kernel(rows, trace, total);
  report["nodes"] = Json::array();
  for (const Row& row : rows) {
    const TracedKernel& kernel = trace.kernels()[row.kernel];
    Json description = describe_row(row, kernel, total);
    const bool is_on_host = !has_device || kernel.provider == kCpuProviderName;
    if (is_on_host && !kernel.runs_others) roofline.judge(row, description);
    report["nodes"].push_back(std::move(description));
  }
}

// [row, start, duration, depth] for each call, with times in milliseconds.
Json timeline_of(RunEvents run, const std::vector<Row>& rows) {
  std::vector<size_t> row_of(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) row_of[rows[i].kernel] = i;
  Json calls = Json::array();
  for (const TraceEvent& event : run.first(run.size() - 1)) {
    calls.push_back({row_of[event.kernel],
                     static_cast<double>(event.start - run.back().start) / kMillisecond,
                     static_cast<double>(event.duration) / kMillisecond, event.depth});
  }
  return calls;
}

// Opened before the work, so that a wrong path is found at once.
class ProfileFiles {
 public:
  ProfileFiles(const Json& request, const onnx::Model& model)
      : sources_{real_path(request.at("model").get<std::string>())} {
    for (const onnx::DataFile& file : model.data_files) sources_.push_back(file.real_path);
    const std::string output = request.value("output", "");
    const bool is_page = output.ends_with(".html") || output.ends_with(".htm");
    open(page_, request.value("html", is_page ? output : ""));
    open(trace_, request.value("trace", is_page ? "" : output));
  }

  void write(const Json& report, const Json& timeline, const Trace& trace) {
    if (page_) page_->write(profile_page(to_text({{"report", report}, {"timeline", timeline}})));
    if (trace_) trace_->write(trace.chrome_json());
    if (page_) page_->commit();
    if (trace_) trace_->commit();
  }

  bool has_page() const { return page_.has_value(); }
  const Json& paths() const { return paths_; }

 private:
  void open(std::optional<FileWriter>& file, const std::string& path) {
    if (path.empty()) return;
    if (std::ranges::count(sources_, real_path(path)) > 0) {
      fail(ErrorCode::kInvalidArgument, "cannot write the profile to \"{}\": it holds the model",
           path);
    }
    file.emplace(path);
    paths_.push_back(path);
  }

  std::vector<std::string> sources_;
  std::optional<FileWriter> page_;
  std::optional<FileWriter> trace_;
  Json paths_ = Json::array();
};

}  // namespace

Json profile_model(const Json& request, Progress progress) {
  const SessionOptions options = requested_options(request);
  const auto run_count = request.value<int64_t>("runs", 0);
  const auto warmup = request.value<int64_t>("warmup", 2);
  if (run_count < 0 || warmup < 0) {
    fail(ErrorCode::kInvalidArgument, "runs and warmup cannot be negative");
  }
  const Session session(requested_model(request), options);
  const std::vector<Datum> feeds = complete_feeds(request, session);
  ProfileFiles files(request, session.model());
  const Json inputs = describe_feeds(session, feeds);
  progress({{"inputs", inputs}});
  for (int64_t i = 0; i < warmup; ++i) run_once(session, feeds, nullptr);
  Trace trace;
  record(session, feeds, run_count, trace, progress);
  const uint64_t peak = peak_memory();

  const std::vector<RunEvents> runs = whole_runs(trace);
  const RunEvents typical = median_run(runs);
  const std::vector<Row> rows = summarize(trace, runs);
  const Roofline roofline(measure_limits(options.threads), rows);
  Json report = {{"model", file_name(request.at("model").get<std::string>())},
                 {"inputs", inputs},
                 {"providers", session.providers()},
                 {"cpu", cpu_name()},
                 {"instruction_set", to_string(kernels::active_isa())},
                 {"threads", Threads(options.threads).count()},
                 {"runs", runs.size()},
                 {"run_ms", static_cast<double>(typical.back().duration) / kMillisecond},
                 {"weight_bytes", roofline.weight_bytes()},
                 {"peak_memory_bytes", peak},
                 {"limits", roofline.describe()}};
  add_rows(session, trace, rows, roofline, report);
  files.write(report, files.has_page() ? timeline_of(typical, rows) : Json(), trace);

  Json& nodes = report["nodes"];
  const auto top = std::min(request.value("top", nodes.size()), nodes.size());
  nodes.erase(nodes.begin() + static_cast<ptrdiff_t>(top), nodes.end());
  report["files"] = files.paths();
  return report;
}

}  // namespace azl::tools
