// azolla info

#include <sstream>

#include "reports.h"

namespace azolla::cli {
namespace {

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

}  // namespace

void declare_info(CLI::App& app, Command& command) {
  Subcommand info(app, command, "info",
                  "Show a model's signature, operators and weights, and what is unsupported",
                  print_info);
  info.model();
  info.flag("--plan", "plan", true, "Compile the model and show the graph that runs");
  info.entries("--dim", "NAME=N", "dims", as_size, "Fix a named dimension in the plan");
  info.session_options();
}

}  // namespace azolla::cli
