// azolla test

#include "reports.h"

namespace azolla::cli {
namespace {

void print_test_event(const Json& event) {
  if (event["passed"]) return;
  print_line("FAILED " + text(event["folder"]));
  print_table({{text(event["error"])}});
}

void print_test(const Json& report) {
  print_line(text(report["passed"]) + " passed, " + text(report["failed"]) + " failed");
}

}  // namespace

void declare_test(CLI::App& app, Command& command) {
  Subcommand test(app, command, "test", "Check models against the expected outputs beside them",
                  print_test, print_test_event);
  test.list("folders", "DIR", "folders", as_text,
            "Searched for model.onnx with test_data_set_N/{input,output}_K.pb")
      .required()
      .takes_the_rest();
  test.value("--rtol", "X", "rtol", as_number,
             "Relative tolerance (default: data.json's, or 1e-3)");
  test.value("--atol", "X", "atol", as_number,
             "Absolute tolerance (default: data.json's, or 1e-7)");
  test.session_options();
}

}  // namespace azolla::cli
