#include "reports.h"

namespace azolla::cli {

std::string text(const Json& value) {
  if (value.is_null()) return "?";
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::string joined(const Json& items, const std::string& separator) {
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

void print_inputs(const Json& inputs) {
  Table rows;
  for (const Json& input : inputs)
    rows.push_back({text(input["name"]), text(input["description"])});
  print_line("Inputs");
  print_table(rows);
}

void print_progress(const Json& event) {
  if (event.contains("stage")) show_progress(text(event["stage"]), event["done"], event["total"]);
}

}  // namespace azolla::cli
