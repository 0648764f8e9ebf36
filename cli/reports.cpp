#include "reports.h"

#include <sstream>

#include "terminal.h"

namespace azolla::cli {
namespace {

std::string text(const Json& value) {
  if (value.is_null()) return "?";
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::string joined(const Json& items, const std::string& separator = ", ") {
  std::string result;
  for (size_t i = 0; i < items.size(); ++i) result += (i > 0 ? separator : "") + text(items[i]);
  return result;
}

void print_section(const std::string& title, const Table& rows) {
  if (rows.empty()) return;
  print_line();
  print_line(title);
  print_table(rows);
}

Table signature_table(const Json& values) {
  Table rows;
  for (const Json& value : values) {
    std::string type = text(value.value("dtype", value["type"]));
    if (value.contains("shape")) type += "[" + joined(value["shape"]) + "]";
    rows.push_back({text(value["name"]), type});
  }
  return rows;
}

Table header_table(const Json& report) {
  Json opsets = Json::array();
  for (const auto& [domain, version] : report["opsets"].items()) {
    opsets.push_back(domain + " " + text(version));
  }
  return {{"Graph", text(report["graph_name"])},
          {"Producer", text(report["producer_name"]) + " " + text(report["producer_version"])},
          {"IR version", text(report["ir_version"])},
          {"Opsets", joined(opsets)}};
}

// A value may be a whole vocabulary.
Table metadata_table(const Json& metadata) {
  constexpr size_t kMostBytes = 80;
  Table rows;
  for (const auto& [key, value] : metadata.items()) {
    std::string shown = text(value);
    if (size_t end = kMostBytes; shown.size() > end) {
      while (end > 0 && (shown[end] & 0xC0) == 0x80) --end;
      shown = shown.substr(0, end) + "... (" + bytes_text(shown.size()) + ")";
    }
    rows.push_back({key, shown});
  }
  return rows;
}

void print_operators(const Json& operators) {
  Table rows;
  uint64_t nodes = 0;
  for (const Json& row : operators) {
    rows.push_back({text(row["name"]), text(row["count"])});
    nodes += row["count"].get<uint64_t>();
  }
  print_section("Operators (" + std::to_string(nodes) + " in all)", rows);
}

void print_weights(const Json& weights) {
  Table rows = {{"type", "tensors", "elements", "size"}};
  uint64_t bytes = 0;
  for (const Json& row : weights) {
    rows.push_back({text(row["dtype"]), text(row["tensors"]), text(row["elements"]),
                    bytes_text(row["bytes"])});
    bytes += row["bytes"].get<uint64_t>();
  }
  if (!weights.empty()) print_section("Weights (" + bytes_text(bytes) + ")", rows);
}

std::string preview(const Json& output) {
  if (!output.contains("first_elements")) return "";
  const Json& elements = output["first_elements"];
  uint64_t count = 1;
  for (const Json& size : output["shape"]) count *= size.get<uint64_t>();
  return joined(elements) + (count > elements.size() ? ", ..." : "");
}

}  // namespace

void print_devices(const Json& report) {
  const std::string extensions = joined(report["extensions"]);
  print_line("Azolla " + text(report["version"]));
  print_table({{"Processor", text(report["cpu"])},
               {"Instruction set", text(report["instruction_set"]) +
                                       (extensions.empty() ? "" : " with " + extensions)},
               {"Threads", text(report["threads"])},
               {"Memory", bytes_text(report["memory_bytes"])}});
  Table providers;
  for (const Json& provider : report["providers"]) {
    const bool available = provider["available"];
    providers.push_back({text(provider["name"]),
                         available ? "available" : "unavailable: " + text(provider["reason"])});
  }
  print_section("Providers", providers);
}

void print_info(const Json& report) {
  print_line("Model");
  print_table(header_table(report));
  print_section("Metadata", metadata_table(report["metadata"]));
  print_section("Inputs", signature_table(report["inputs"]));
  print_section("Inputs with defaults", signature_table(report["overridable_inputs"]));
  print_section("Outputs", signature_table(report["outputs"]));
  print_operators(report["operators"]);
  print_weights(report["weights"]);

  Table unsupported;
  for (const Json& name : report["unsupported"]) unsupported.push_back({text(name)});
  print_section("Unsupported operators", unsupported);

  Table plan;
  std::istringstream lines(report.value("plan", ""));
  for (std::string line; std::getline(lines, line);) plan.push_back({line});
  print_section("Plan", plan);
}

void print_run(const Json& report) {
  Table rows;
  for (const Json& output : report["outputs"]) {
    const Json& files = output["files"];
    const std::string last = files.empty() ? preview(output) : "-> " + joined(files);
    rows.push_back({text(output["name"]), text(output["description"]), last});
  }
  print_line("Outputs");
  print_table(rows);
}

void print_bench_event(const Json& event) {
  if (!event.contains("inputs")) return;
  Table rows;
  for (const Json& input : event["inputs"]) {
    rows.push_back({text(input["name"]), text(input["description"])});
  }
  print_line("Inputs");
  print_table(rows);
}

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

void print_test_event(const Json& event) {
  if (event["passed"]) return;
  print_line("FAILED " + text(event["folder"]));
  print_table({{text(event["error"])}});
}

void print_test(const Json& report) {
  print_line(text(report["passed"]) + " passed, " + text(report["failed"]) + " failed");
}

}  // namespace azolla::cli
