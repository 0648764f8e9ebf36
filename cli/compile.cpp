// azolla compile

#include "reports.h"

namespace azolla::cli {
namespace {

void print_compile(const Json& report) {
  Table rows = {{"Instruction sets", joined(report["instruction_sets"])}};
  if (report.contains("output_folder")) {
    rows.push_back({"Folder", text(report["output_folder"])});
    rows.push_back({"Files in it", text(report["files"])});
  } else {
    rows.push_back({"Folder", "this user's code cache"});
  }
  print_section("Compiled for JitExecutionProvider", rows);
}

}  // namespace

void declare_compile(CLI::App& app, Command& command) {
  Subcommand compile(app, command, "compile",
                     "Compile a model's code for the JIT provider ahead of time", print_compile);
  compile.model();
  compile.value("-o,--output", "DIR", "output_folder", as_text,
                "Where to add the code, for the provider's code_folder option "
                "(default: this user's code cache)");
  compile.list("--isa", "NAME[,NAME...]", "instruction_sets", as_text,
               "baseline, sse4, avx2, avx512, neon or native (default: native)");
  compile.value("-t,--threads", "N", "threads", as_count, "Threads to use (default: every core)");
  compile.flag("--no-optimize", "optimize", false, "For sessions that do not optimise the graph");
}

}  // namespace azolla::cli
