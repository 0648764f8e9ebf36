// azolla quantize

#include "reports.h"

namespace azolla::cli {
namespace {

void print_quantized(const Json& report) {
  Json changed = Json::array();
  for (const auto& [op_type, count] : report["changed"].items())
    changed.push_back(text(count) + " " + op_type);
  const double ratio = report["bytes_after"].get<double>() / report["bytes_before"].get<double>();
  print_line("Quantized");
  print_table({{"Mode", text(report["mode"])},
               {"Nodes", joined(changed)},
               {"Opset", text(report["opset"])},
               {"Size", bytes_text(report["bytes_before"]) + " -> " +
                            bytes_text(report["bytes_after"]) + " (" + percent_text(ratio) + ")"}});
  if (report.contains("unmeasured")) {
    print_section("Output error was not measured (--input or --dim may help)",
                  {{text(report["unmeasured"])}});
  } else {
    const Json& inputs = report["measured_on"];
    print_section("Output error, on " + text(inputs["inputs"]) +
                      " inputs (sets: " + text(inputs["count"]) + ")",
                  deviation_table(report["outputs"]));
  }
  print_written(report["files"]);
}

}  // namespace

void declare_quantize(CLI::App& app, Command& command) {
  Subcommand quantize(app, command, "quantize",
                      "Write a smaller copy of a model, and report its size and output error",
                      print_quantized, print_progress);
  quantize.model_and_output();
  quantize
      .value("-m,--mode", "MODE", "mode", as_text,
             "dynamic or static int8, int4 weights, float16 or bfloat16 (default: static with "
             "--calibration, else dynamic)")
      .one_of({"dynamic", "static", "int4", "float16", "bfloat16"});
  quantize.value("--calibration", "DIR", "calibration", as_text,
                 "Sample inputs: .npy or .npz files, or a subfolder for each set");
  quantize.value("--percentile", "P", "percentile", as_number,
                 "static: clip each tensor's values beyond this (default: 100)");
  quantize.flag("--per-tensor", "per_channel", false,
                "int8: one scale for a weight, not one for each channel");
  quantize.flag("--reduce-range", "reduce_range", true,
                "int8: 7-bit weights, for ONNX Runtime on x86 without VNNI");
  quantize.value("--block-size", "N", "block_size", as_count,
                 "int4: weights that share a scale (default: 32)");
  quantize.value("--accuracy-level", "N", "accuracy_level", as_count,
                 "int4: 4 multiplies in int8 (the default), and 0 in floats");
  quantize.flag("--activations", "activations", true,
                "float16, bfloat16: compute in that type too, as GPUs prefer");
  quantize.list("--exclude", "NODE", "exclude", as_text, "A node to leave as it is");
  quantize.list("--op-type", "TYPE", "op_types", as_text, "Change only nodes of these operators");
  quantize.made_up_inputs();
  quantize.session_options();
}

}  // namespace azolla::cli
