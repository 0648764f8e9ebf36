// Prints docs/operators.md from the importer's tables.
#include <cstdio>
#include <string>

#include "import/library.h"

int main() {
  using azl::formatted;
  std::string page = formatted(
      "# Operators\n\n"
      "Generated from the importer's tables by `make docs`.\n\n"
      "Each operator is supported from the opset in brackets onwards; in the default domain, up "
      "to\n"
      "opset {}. A model's own functions are expanded. A model that needs anything else is "
      "refused\n"
      "at load, with a list of all that is missing.",
      azl::import::kNewestOpset);
  const azl::import::OperatorRow* previous = nullptr;
  for (const azl::import::OperatorRow& row : azl::import::operator_table()) {
    if (previous == nullptr || previous->domain != row.domain) {
      page += formatted("\n\n## {}\n\n", row.domain.empty() ? "ai.onnx" : row.domain);
    } else {
      page += ",\n";
    }
    page += formatted("{} ({})", row.name, row.since);
    previous = &row;
  }
  return std::puts(page.c_str()) < 0 ? 1 : 0;
}
