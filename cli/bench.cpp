// azolla bench

#include "reports.h"

namespace azolla::cli {
namespace {

void print_bench(const Json& report) {
  print_section("Session", {{"Providers", joined(report["providers"])},
                            {"Instruction set", text(report["instruction_set"])},
                            {"Threads", text(report["threads"])},
                            {"Load", duration_text(report["load_ms"])},
                            {"First run", duration_text(report["first_run_ms"])},
                            {"Peak memory", bytes_text(report["peak_memory_bytes"])}});
  Table latency(2);
  for (const auto& [name, milliseconds] : report["latency_ms"].items()) {
    latency[0].push_back(name);
    latency[1].push_back(duration_text(milliseconds));
  }
  print_section("Latency (runs: " + text(report["runs"]) + ")", latency);
}

}  // namespace

void declare_bench(CLI::App& app, Command& command) {
  Subcommand bench(app, command, "bench", "Measure a model's latency, load time and peak memory",
                   print_bench, print_inputs);
  bench.model();
  bench.made_up_inputs();
  const Option seconds =
      bench.value("--seconds", "S", "seconds", as_number, "How long to measure (default: 3)");
  bench.value("--runs", "N", "runs", as_count, "Measure this many runs instead").excludes(seconds);
  bench.value("--warmup", "N", "warmup", as_count, "Unmeasured runs after the first (default: 2)");
  bench.session_options();
}

}  // namespace azolla::cli
