// azolla run

#include "reports.h"

namespace azolla::cli {
namespace {

std::string preview(const Json& output) {
  if (!output.contains("first_elements")) return "";
  const Json& elements = output["first_elements"];
  uint64_t count = 1;
  for (const Json& size : output["shape"]) count *= size.get<uint64_t>();
  return joined(elements) + (count > elements.size() ? ", ..." : "");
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

}  // namespace

void declare_run(CLI::App& app, Command& command) {
  Subcommand run(app, command, "run", "Run a model on inputs from files", print_run);
  run.model();
  run.inputs();
  run.value("-o,--output", "DIR", "output_folder", as_text,
            "Write the outputs there as .npy files (default: print their first elements)");
  run.session_options();
}

}  // namespace azolla::cli
