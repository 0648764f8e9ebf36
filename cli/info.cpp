// azolla info

#include "reports.h"

namespace azolla::cli {
namespace {

Table signature_table(const Json& values) {
  Table rows;
  for (const Json& value : values) rows.push_back({text(value["name"]), declared_type(value)});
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

Table shape_table(const Json& tensors) {
  Table rows;
  for (const Json& tensor : tensors) {
    rows.push_back({text(tensor["op_type"]), declared_type(tensor), text(tensor["name"])});
  }
  return rows;
}

std::string source_text(const Json& node) {
  return text(node["op_type"]) + " \"" + text(node["name"]) + "\"";
}

// A step's line, then one for each few of the model's nodes that it does the work of.
Table plan_table(const Json& steps) {
  constexpr size_t kLineWidth = 110;
  Table rows;
  for (const Json& step : steps) {
    const Json& nodes = step["nodes"];
    const std::string indent(2 * step["depth"].get<size_t>(), ' ');
    const std::string provider = step["provider"].is_null() ? "" : short_provider(step["provider"]);
    const std::string origin = nodes.size() == 1 ? "  # " + source_text(nodes[0]) : "";
    rows.push_back({provider, indent + text(step["text"]) + origin});
    if (nodes.size() < 2) continue;
    rows.push_back({"", indent + "    fused " + source_text(nodes[0])});
    for (size_t i = 1; i < nodes.size(); ++i) {
      const std::string source = source_text(nodes[i]);
      rows.back()[1] += ",";
      if (rows.back()[1].size() + source.size() > kLineWidth)
        rows.push_back({"", indent + "         "});
      rows.back()[1] += " " + source;
    }
  }
  return rows;
}

Table remark_table(const Json& remarks) {
  Table rows;
  for (const Json& remark : remarks) {
    const Json& nodes = remark["nodes"];
    rows.push_back({(nodes.empty() ? "" : source_text(nodes[0]) + ": ") + text(remark["text"])});
  }
  return rows;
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
  if (report.contains("shapes")) print_section("Shapes", shape_table(report["shapes"]));
  if (!report.contains("steps")) return;
  print_section("Plan", plan_table(report["steps"]));
  print_section("Declined", remark_table(report["remarks"]));
}

}  // namespace

void declare_info(CLI::App& app, Command& command) {
  Subcommand info(app, command, "info",
                  "Show a model's signature, operators and weights, and what is unsupported",
                  print_info);
  info.model();
  info.flag("--shapes", "shapes", true, "Show each tensor's type and symbolic shape");
  info.flag("--plan", "plan", true,
            "Show what runs: what was fused, on which provider, and what was declined");
  info.entries("--dim", "NAME=N", "dims", as_size,
               "Fix a named dimension in the shapes and the plan");
  info.session_options();
}

}  // namespace azolla::cli
