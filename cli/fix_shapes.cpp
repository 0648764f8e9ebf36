// azolla fix-shapes

#include <algorithm>

#include "reports.h"

namespace azolla::cli {
namespace {

bool is_fixed(const Json& value) {
  const auto is_size = [](const Json& size) { return size.is_number(); };
  return value.contains("shape") &&
         std::all_of(value["shape"].begin(), value["shape"].end(), is_size);
}

Table shape_table(const Json& values) {
  Table rows;
  for (const Json& value : values) {
    rows.push_back(
        {text(value["name"]), declared_type(value), is_fixed(value) ? "" : "(not fixed)"});
  }
  return rows;
}

void print_fixed_shapes(const Json& report) {
  print_line("Inputs");
  print_table(shape_table(report["inputs"]));
  print_section("Outputs", shape_table(report["outputs"]));
  print_written(report["files"]);
}

// A small model is written at once.
void print_writing(const Json& event) {
  constexpr uint64_t kLeastBytes = 64 << 20;
  if (event["total"] >= kLeastBytes) print_progress(event);
}

}  // namespace

void declare_fix_shapes(CLI::App& app, Command& command) {
  Subcommand fix(app, command, "fix-shapes",
                 "Give a model's inputs fixed sizes, and fill in its outputs' shapes",
                 print_fixed_shapes, print_writing);
  fix.model_and_output();
  fix.entries("--dim", "NAME=N", "dims", as_size, "The size of a named dimension; may be 0");
  fix.entries("--shape,--input", "NAME=N,N,...", "shapes", as_shape,
              "The whole shape of an input; a model's only input needs no name");
}

}  // namespace azolla::cli
