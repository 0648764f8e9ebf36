// azolla compare

#include "reports.h"

namespace azolla::cli {
namespace {

std::string side_text(const Json& side) {
  return text(side["model"]) + " on " + joined(side["providers"]) +
         (side["optimize"] ? ", optimized" : ", not optimized");
}

void print_divergence(const Json& first) {
  Table rows = {{"Tensor", text(first["name"])}};
  if (first.contains("node"))
    rows.push_back({"Made by", text(first["op_type"]) + " \"" + text(first["node"]) + "\""});
  if (first.contains("mismatch")) {
    rows.push_back({"Types", text(first["mismatch"])});
  } else if (first["unequal"] > 0) {
    rows.push_back(
        {"Unequal", text(first["unequal"]) + " of " + text(first["elements"]) + " elements"});
  } else {
    rows.push_back({"Error", "up to " + error_text(first["max_error"]) + ", among values up to " +
                                 error_text(first["largest"])});
  }
  print_section("First divergence", rows);
}

void print_comparison(const Json& report) {
  print_section("Compared",
                {{"Reference", side_text(report["reference"])},
                 {"Candidate", side_text(report["candidate"])},
                 {"Tolerance", error_text(report["atol"]) + " + " + error_text(report["rtol"]) +
                                   " of a tensor's largest value"}});
  if (report.contains("tensors")) print_section("Tensors", deviation_table(report["tensors"]));
  print_section("Outputs", deviation_table(report["outputs"]));
  if (!report["first_divergence"].is_null()) return print_divergence(report["first_divergence"]);
  print_line();
  print_line("No divergence in " + text(report["tensor_count"]) + " tensors");
}

}  // namespace

void declare_compare(CLI::App& app, Command& command) {
  Subcommand compare(app, command, "compare",
                     "Run two configurations, and name the first tensor that diverges",
                     print_comparison, print_inputs);
  compare.model();
  compare.value("other", "FILE", "other", as_text,
                "A second model to check against it, such as a quantized copy");
  compare.made_up_inputs();
  compare.value("--rtol", "X", "rtol", as_number,
                "Tolerance relative to a tensor's largest value (default: 1e-3)");
  compare.value("--atol", "X", "atol", as_number, "Absolute tolerance (default: 1e-5)");
  compare.flag("--all", "all", true, "List the error of every tensor");
  compare.list("--reference-provider", "NAME[:KEY=VALUE,...]", "reference_providers", as_provider,
               "A provider for the reference (default: the CPU)");
  compare.entries("--reference-config", "KEY=VALUE", "reference_config", as_any_text,
                  "A config entry for the reference");
  compare.flag("--reference-optimize", "reference_optimize", true, "Optimize the reference too");
  compare.session_options();
}

}  // namespace azolla::cli
